#include "gateway/store/collection.h"

#include "base/log.h"
#include "base/text.h"

struct row {
    struct collection *collection;
    char *key;
    size_t workspace_length; /* the key is the workspace, a slash and the name */

    struct arena arena;
    const ProtobufCMessage *record; /* NULL once it is removed */

    /* What to go back to if the edits under way fail. */
    struct buffer stored;
    bool is_stored;
    unsigned edits;
    bool is_overwritten; /* by news, while edits were under way */
};

struct transaction {
    struct arena arena;
    struct buffer changes; /* of struct store_change */
    struct buffer rows;    /* beside each change: a struct row *, or NULL */
    store_written *done;
    void *context;
};

static uint64_t
serial_of(const ProtobufCMessage *record)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(record->descriptor, "serial");

    return *(const uint64_t *)((const char *)record + field->offset);
}

static struct row *
find_or_add(struct collection *collection, const char *workspace, const char *name)
{
    cleanup_free char *key = xasprintf("%s/%s", workspace, name);
    struct row *row = table_get(&collection->rows, key);

    if (row == NULL) {
        row = xcalloc(1, sizeof(*row));
        row->collection = collection;
        row->key = take_pointer(&key);
        row->workspace_length = strlen(workspace);
        table_put(&collection->rows, row->key, row);
    }
    return row;
}

/* `record` may be NULL, or point into the row's present one. */
static void
set_record(struct row *row, const void *record)
{
    UNUSED cleanup_arena struct arena old = row->arena;

    row->arena = (struct arena){ 0 };
    row->record = record == NULL ? NULL : wire_copy(record, &row->arena);
}

static void
set_stored(struct row *row, bool is_stored, struct slice body)
{
    buffer_free(&row->stored);
    buffer_append(&row->stored, body.data, body.size);
    row->is_stored = is_stored;
}

static int
revert(struct row *row, struct error *error)
{
    struct slice body = { row->stored.data, row->stored.size };

    set_record(row, NULL);
    if (row->is_stored)
        row->record = wire_unpack(row->collection->type, body, &row->arena, error);
    return row->is_stored && row->record == NULL ? -1 : 0;
}

static void
drop_if_unused(struct row *row)
{
    if (row->record != NULL || row->edits > 0)
        return;

    table_remove(&row->collection->rows, row->key);
    buffer_free(&row->stored);
    arena_free(&row->arena);
    free(row->key);
    free(row);
}

static bool
is_known(const struct row *row, const struct store_change *change)
{
    struct slice body = change->row.body;

    return change->action == STORE_PUT && row->is_stored && row->stored.size == body.size &&
           (body.size == 0 || memcmp(row->stored.data, body.data, body.size) == 0);
}

/* Edits under way that have crossed this one will fail, so no more may build on them. */
static void
follow(void *context, const struct store_change *change)
{
    struct collection *collection = context;
    struct row *row = find_or_add(collection, change->row.workspace, change->row.name);

    /* After a new session every row comes again. That crosses no edit, and must hide none. */
    if (row->edits > 0 && is_known(row, change))
        return;

    UNUSED cleanup_arena struct arena old = row->arena;
    const void *before = row->record;
    struct error error;

    row->arena = (struct arena){ 0 };
    row->is_overwritten = row->edits > 0;
    set_stored(row, change->action == STORE_PUT, change->row.body);
    if (revert(row, &error) < 0)
        log_fatal("the database's %s %s is damaged: %s", collection->kind, row->key, error.message);

    const void *after = row->record;
    if (after != NULL)
        collection->last_serial = MAX(collection->last_serial, serial_of(after));
    drop_if_unused(row);

    if (collection->changed != NULL && (before != NULL || after != NULL))
        collection->changed(change->row.workspace, change->row.name, before, after);
}

int
collection_load(struct collection *collection, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows found;

    if (store_load(collection->kind, &arena, &found, error) < 0)
        return -1;

    for (size_t i = 0; i < found.count; i++) {
        struct row *row = find_or_add(collection, found.items[i].workspace, found.items[i].name);

        set_stored(row, true, found.items[i].body);
        if (revert(row, error) < 0)
            return error_wrap(error, "the database's %s %s is damaged", collection->kind,
                              found.items[i].name);
        collection->last_serial = MAX(collection->last_serial, serial_of(row->record));
    }
    store_follow(collection->kind, follow, collection);
    return 0;
}

const void *
collection_get(const struct collection *collection, const char *workspace, const char *name)
{
    cleanup_free char *key = xasprintf("%s/%s", workspace, name);
    const struct row *row = table_get(&collection->rows, key);

    return row == NULL || row->workspace_length != strlen(workspace) ? NULL : row->record;
}

static bool
matches(const struct row *row, const char *workspace, const char *name)
{
    size_t length = row->workspace_length;

    if (workspace != NULL && text_after(row->key, workspace) != row->key + length)
        return false;
    return name == NULL || text_equal(row->key + length + 1, name);
}

static int
compare_serials(const void *left, const void *right)
{
    uint64_t a = serial_of(*(const ProtobufCMessage *const *)left);
    uint64_t b = serial_of(*(const ProtobufCMessage *const *)right);

    return (a > b) - (a < b);
}

struct records
collection_list(const struct collection *collection, const char *workspace, const char *name,
                struct arena *arena)
{
    cleanup_free void **rows = table_values(&collection->rows);
    struct records records = { arena_alloc(arena, collection->rows.count + 1, sizeof(void *)), 0 };

    for (size_t i = 0; i < collection->rows.count; i++) {
        const struct row *row = rows[i];

        if (row->record != NULL && matches(row, workspace, name))
            records.items[records.count++] = row->record;
    }
    qsort(records.items, records.count, sizeof(void *), compare_serials);
    return records;
}

size_t
collection_size(const struct collection *collection)
{
    return collection->rows.count;
}

uint64_t
collection_next_serial(struct collection *collection)
{
    collection->last_serial = store_next_serial(collection->last_serial);
    return collection->last_serial;
}

struct transaction *
transaction_begin(void)
{
    return xcalloc(1, sizeof(struct transaction));
}

static void
add_change(struct transaction *transaction, const struct store_change *change, struct row *row)
{
    struct store_change copy = *change;
    struct slice body = change->row.body;

    copy.row.workspace = arena_strdup(&transaction->arena, change->row.workspace);
    copy.row.name = arena_strdup(&transaction->arena, change->row.name);
    if (body.size > 0)
        copy.row.body.data = arena_copy(&transaction->arena, body.data, body.size);

    buffer_append(&transaction->changes, &copy, sizeof(copy));
    buffer_append(&transaction->rows, &row, sizeof(struct row *));
}

void
transaction_put(struct transaction *transaction, struct collection *collection,
                const char *workspace, const char *name, const void *record)
{
    cleanup_arena struct arena scratch = { 0 };
    struct row *row = find_or_add(collection, workspace, name);
    struct store_change change = {
        record == NULL ? STORE_DELETE : STORE_PUT,
        { .kind = collection->kind, .workspace = workspace, .name = name },
    };

    if (record != NULL)
        change.row.body = wire_pack(record, &scratch);
    add_change(transaction, &change, row);
    set_record(row, record);
    row->edits++;
}

void
transaction_remove(struct transaction *transaction, struct collection *collection,
                   const char *workspace, const char *name)
{
    transaction_put(transaction, collection, workspace, name, NULL);
}

void
transaction_include(struct transaction *transaction, const struct store_change *change)
{
    add_change(transaction, change, NULL);
}

static void
settle(struct row *row, const struct store_change *change, bool written)
{
    struct error error;

    if (written)
        set_stored(row, change->action == STORE_PUT, change->row.body);
    if (--row->edits > 0)
        return;

    if ((!written || row->is_overwritten) && revert(row, &error) < 0)
        log_fatal("cannot undo a change to %s: %s", row->key, error.message);
    drop_if_unused(row);
}

static void
committed(void *context, const struct error *error)
{
    cleanup_free struct transaction *transaction = context;
    const struct store_change *changes = (const void *)transaction->changes.data;
    struct row *const *rows = (const void *)transaction->rows.data;

    for (size_t i = 0; i < transaction->changes.size / sizeof(*changes); i++) {
        if (rows[i] != NULL)
            settle(rows[i], &changes[i], error == NULL);
    }

    if (transaction->done != NULL)
        transaction->done(transaction->context, error);
    else if (error != NULL)
        log_error("%s", error->message);

    buffer_free(&transaction->changes);
    buffer_free(&transaction->rows);
    arena_free(&transaction->arena);
}

static void
commit(struct transaction *transaction, enum store_durability durability, store_written *done,
       void *context)
{
    transaction->done = done;
    transaction->context = context;
    store_write((const void *)transaction->changes.data,
                transaction->changes.size / sizeof(struct store_change), durability, committed,
                transaction);
}

void
transaction_commit(struct transaction *transaction, store_written *done, void *context)
{
    commit(transaction, STORE_SURVIVES_POWER_CUT, done, context);
}

void
transaction_commit_unsynced(struct transaction *transaction, store_written *done, void *context)
{
    commit(transaction, STORE_SURVIVES_CRASH, done, context);
}
