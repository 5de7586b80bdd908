#include "gateway/snapshot/catalogue.h"

#include <inttypes.h>

#include "base/text.h"

static struct collection snapshots = { .kind = "snapshot", .type = &snapshot_record__descriptor };

int
catalogue_load(struct error *error)
{
    return collection_load(&snapshots, error);
}

const SnapshotRecord *
catalogue_find(const char *workspace, const char *name, struct error *error)
{
    const SnapshotRecord *record = collection_get(&snapshots, workspace, name);

    if (record == NULL)
        error_set(error, ERROR_NOT_FOUND,
                  "snapshot \"%.256s\" not found; see `openshell snapshot list`", name);
    return record;
}

struct records
catalogue_list(const char *workspace, struct arena *arena)
{
    return collection_list(&snapshots, workspace, NULL, arena);
}

int
catalogue_check_room(const char *workspace, const char *name, const char *owner, uint64_t quota,
                     struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct records all = catalogue_list(NULL, &arena);
    uint64_t owned = 0;

    if (collection_get(&snapshots, workspace, name) != NULL)
        return error_set(error, ERROR_ALREADY_EXISTS, "snapshot \"%s\" already exists", name);
    if (all.count >= SNAPSHOTS_MAX)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway has %d snapshots, which is the limit", SNAPSHOTS_MAX);

    for (size_t i = 0; i < all.count; i++)
        owned += text_equal(((const SnapshotRecord *)all.items[i])->owner, owner);
    if (quota != 0 && owned >= quota)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "\"%s\" has reached its quota of %" PRIu64 " snapshots; delete one first",
                         owner, quota);
    return 0;
}

int
catalogue_check_vacant(const char *workspace, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct records inside = catalogue_list(workspace, &arena);

    if (inside.count == 0)
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "workspace \"%s\" still has snapshots, such as \"%s\"; delete them first",
                     workspace, ((const SnapshotRecord *)inside.items[0])->name);
}

void
catalogue_add(SnapshotRecord *record, store_written *done, void *context)
{
    struct transaction *transaction = transaction_begin();

    record->serial = collection_next_serial(&snapshots);
    transaction_put(transaction, &snapshots, record->workspace, record->name, record);
    transaction_commit(transaction, done, context);
}

void
catalogue_remove(const SnapshotRecord *record, store_written *done, void *context)
{
    struct transaction *transaction = transaction_begin();

    transaction_remove(transaction, &snapshots, record->workspace, record->name);
    transaction_commit(transaction, done, context);
}
