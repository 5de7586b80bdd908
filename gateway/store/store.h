/*
 * What the gateway remembers: rows of any kind, each with a protobuf message for a body.
 *
 * The gateway reads a kind once at start-up, serves from memory, and writes through. The database
 * has a thread of its own; requests reach it in order, and their callbacks run in that order on
 * the event loop, never before the call that made them has returned. Arguments are copied.
 *
 * A PostgreSQL database is shared with other gateways. What they write comes as news, and a write
 * fails with ABORTED if it touches a row of which there was news still to come when it was asked
 * for; that news comes before the failure. A write that fails with UNAVAILABLE may have been made
 * all the same, and then comes as news too.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define STORE_GATEWAY_SIZE 17

/* Kind, workspace and name are the key. */
struct store_row {
    const char *kind;
    const char *workspace; /* "" for what belongs to the gateway as a whole */
    const char *name;
    const char *owner; /* who made it; NULL is stored as "" */
    uint64_t version;  /* 1 when inserted, and one more with each update */
    struct slice body;
};

struct store_rows {
    struct store_row *items;
    size_t count;
};

struct store_change {
    enum {
        STORE_INSERT,        /* ALREADY_EXISTS if the key is taken */
        STORE_UPDATE,        /* ABORTED unless the stored version is row.version */
        STORE_PUT,           /* inserts or updates, whatever is there */
        STORE_DELETE,        /* a missing row is no error */
        STORE_DELETE_PREFIX, /* every row of the kind and workspace whose name starts so */
    } action;
    struct store_row row;
};

enum store_durability {
    STORE_SURVIVES_CRASH,     /* of the gateway; a power cut may undo the last of these */
    STORE_SURVIVES_POWER_CUT, /* costs a sync */
};

/* `error` is NULL on success. The rows last until the callback returns. */
typedef void store_written(void *context, const struct error *error);
typedef void store_listed(void *context, struct store_rows rows, const struct error *error);

/* Whether it is PostgreSQL's. If not, store_path gives the file, or ":memory:" for none. */
bool store_url_is_shared(const char *url);
char *store_path(const char *url, struct arena *, struct error *);

/*
 * Opens the database, at a shared URL or a path, and migrates it. One that a newer release wrote,
 * or a file that another gateway has open, is refused untouched. The process has one store.
 */
int store_open(const char *place, struct error *);

/* The same for a gateway that keeps its name, 16 hexadecimal digits, from one start to the next. */
int store_open_as(const char *place, const char *gateway, struct error *);

/* Waits for the writes that were asked for. */
void store_close(void);

/* Reads every row of a kind, ordered by workspace and name. Blocks: for start-up only. */
int store_load(const char *kind, struct arena *, struct store_rows *, struct error *);

/* Makes one change, to survive a power cut. Blocks: for start-up only. */
int store_write_now(const struct store_change *, struct error *);

/* Makes all of the changes or none. `done` may be NULL, and then a failure is only logged. */
void store_write(const struct store_change *, size_t count, enum store_durability,
                 store_written *done, void *context);

/* Reads the rows whose names start with the prefix, ordered by name. */
void store_list(const char *kind, const char *workspace, const char *prefix, store_listed *done,
                void *context);

/* A number to order lists by: above `last`, and but for chance unlike any other gateway's. */
uint64_t store_next_serial(uint64_t last);

bool store_is_shared(void);

/* False while a shared database cannot be reached. It is tried again and again. */
bool store_is_available(void);

/*
 * Gives the news of a kind that has been loaded, as STORE_PUT or STORE_DELETE. After the database
 * has been unavailable every row comes again, changed or not.
 */
typedef void store_follower(void *context, const struct store_change *);
void store_follow(const char *kind, store_follower *, void *context);

/*
 * For a follower: calls back, once however often it is asked, when the rest of the news that came
 * along has been given too. A follower's own write would cross that news; one from here does not.
 */
void store_after_news(void (*)(void *context));

/* Calls back once there has been news of all that any gateway had written by now. */
void store_catch_up(store_written *done, void *context);

/* What this gateway is called in a shared database; else "". */
const char *store_gateway(void);

/* The IP address that a shared database was first reached from. */
const char *store_own_address(void);

/* Finds which gateways have a session with the shared database. */
typedef void store_roll_called(void *context, struct strings gateways, const struct error *error);
void store_call_roll(store_roll_called *done, void *context);

/* The same. Blocks: for start-up only. */
int store_call_roll_now(struct arena *, struct strings *gateways, struct error *);
