/*
 * The rows of one kind, held in memory as messages and written through.
 *
 * An edit shows in memory at once, so that the next request is judged by it, and is undone if the
 * store refuses it. A record is good until the caller returns to the loop or edits that row. It may
 * not be changed in place: copy it, and put the copy.
 *
 * What other gateways write shows here by itself. Of two edits that cross, the second is ABORTED.
 */
#pragma once

#include "base/table.h"
#include "gateway/store/store.h"
#include "proto/wire.h"

/* Starts as { .kind, .type }. The type has a uint64 `serial`, which orders lists. */
struct collection {
    const char *kind;
    const ProtobufCMessageDescriptor *type;

    /* Optional: told that another gateway has written a row. Either record may be NULL. */
    void (*changed)(const char *workspace, const char *name, const void *before, const void *after);

    struct table rows;
    uint64_t last_serial;
};

/* Blocks: for start-up. */
int collection_load(struct collection *, struct error *);

/* NULL if there is none. `workspace` is "" for what belongs to the gateway as a whole. */
const void *collection_get(const struct collection *, const char *workspace, const char *name);

struct records {
    const void **items;
    size_t count;
};

/* In the order of their serials. A NULL workspace or name matches all. */
struct records collection_list(const struct collection *, const char *workspace, const char *name,
                               struct arena *);

/* Also counts rows whose removal is still on its way to the store. */
size_t collection_size(const struct collection *);

uint64_t collection_next_serial(struct collection *);

/* Changes to any collections that are stored together, so as to survive a power cut. */
struct transaction *transaction_begin(void);

/* These copy their arguments. */
void transaction_put(struct transaction *, struct collection *, const char *workspace,
                     const char *name, const void *record);
void transaction_remove(struct transaction *, struct collection *, const char *workspace,
                        const char *name);

/* Adds a change to a row that is in no collection. */
void transaction_include(struct transaction *, const struct store_change *);

/* Takes the transaction. `done` is as for store_write. */
void transaction_commit(struct transaction *, store_written *done, void *context);

/* The same for changes that need only survive a crash, which spares them a sync. */
void transaction_commit_unsynced(struct transaction *, store_written *done, void *context);
