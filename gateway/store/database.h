/* The SQL behind the store. These calls block, and one thread at a time may make them. */
#pragma once

#include <netinet/in.h>

#include "gateway/store/store.h"

/* Each kind of database's own state starts with this. */
struct database {
    const struct database_type *type;
    char gateway[STORE_GATEWAY_SIZE];
    char own_address[INET6_ADDRSTRLEN];
};

struct database_write {
    const struct store_change *changes;
    size_t count;
    enum store_durability durability;
    uint64_t seen; /* the tick of the last news that its planner had heard */
};

/* What others have written. Each write to a shared database has a tick, one above the last. */
struct database_news {
    uint64_t tick;
    struct store_change *changes; /* STORE_PUT and STORE_DELETE */
    size_t count;
};

struct database_type {
    void (*close)(struct database *);

    /* A NULL workspace selects all of them, and makes the kind one that there is news of. */
    int (*select)(struct database *, const struct store_row *prefix, struct arena *,
                  struct store_rows *, struct error *);

    int (*apply)(struct database *, const struct database_write *, struct error *);

    /* The rest are NULL for a database that serves one gateway. Only this one connects again. */
    int (*catch_up)(struct database *, struct arena *, struct database_news *, struct error *);

    int (*call_roll)(struct database *, struct arena *, struct strings *gateways, struct error *);

    /* Takes notice of what has come in, and says whether it is time to catch up. */
    bool (*has_news)(struct database *);

    /* Turns readable when there may be news. It is -1 while there is no connection. */
    int (*descriptor)(struct database *);
};

/* As for store_open_as. A NULL gateway gets a new name. */
struct database *database_open(const char *place, const char *gateway, struct error *);
struct database *sqlite_open(const char *path, struct error *);
struct database *postgres_open(const char *url, const char *gateway, struct error *);

/* These two leave the database as it is, and a gateway may be using it. */
struct database *sqlite_open_to_read(const char *path, struct error *);
int sqlite_copy(const char *path, const char *new_path, struct error *); /* as of one moment */

/* For a change that has touched no row: fails if it had to touch one. */
int database_check_untouched(const struct store_change *, struct error *);

/* How many migrations there are. Fails if the database has had more. */
int database_newest_schema(int version, struct error *);
