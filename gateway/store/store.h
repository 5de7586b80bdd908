/*
 * What the gateway remembers: rows of any kind, each with a protobuf message for a body.
 *
 * The gateway reads a kind once at start-up, serves from memory, and writes through. The database
 * has a thread of its own; requests reach it in order, and their callbacks run in that order on
 * the event loop, never before the call that made them has returned. Arguments are copied.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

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

/* The file that a URL names: sqlite:PATH, or sqlite::memory: for none. */
char *store_path(const char *url, struct arena *, struct error *);

/*
 * Opens the database and migrates it. One that a newer release wrote, or that another gateway has
 * open, is refused untouched. The process has one store.
 */
int store_open(const char *path, struct error *);

/* False while the database cannot be reached. It does not block. */
bool store_is_available(void);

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
