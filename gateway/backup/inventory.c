#include "gateway/backup/inventory.h"

#include "base/table.h"
#include "base/text.h"
#include "nacre/records.pb-c.h"
#include "proto/wire.h"

static bool
is_plain(const char *name)
{
    return *name != '\0' && name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0';
}

static int
select_kind(struct database *database, const char *kind, struct arena *arena,
            struct store_rows *rows, struct error *error)
{
    return database->type->select(database, &(struct store_row){ .kind = kind }, arena, rows,
                                  error);
}

static int
read_gateway_id(struct inventory *inventory, struct database *database, struct arena *arena,
                struct error *error)
{
    const GatewayRecord *record = NULL;
    struct store_rows rows;

    if (select_kind(database, "gateway", arena, &rows, error) < 0)
        return -1;
    if (rows.count > 0)
        record = wire_unpack(&gateway_record__descriptor, rows.items[0].body, arena, error);
    if (record == NULL || !is_plain(record->id))
        return error_set(error, ERROR_DATA_LOSS, "no gateway has served from it");

    inventory->gateway_id = record->id;
    return 0;
}

static int
add_row(struct inventory *inventory, const struct store_row *row, struct arena *arena,
        struct error *error)
{
    struct holding item = {
        .is_snapshot = text_equal(row->kind, "snapshot"),
        .title = arena_printf(arena, "%s %s/%s", row->kind, row->workspace, row->name),
    };

    if (item.is_snapshot) {
        SnapshotRecord *record = wire_unpack(&snapshot_record__descriptor, row->body, arena, error);

        if (record != NULL) {
            item.id = record->id;
            item.driver = record->driver;
        }
    } else {
        SandboxRecord *record = wire_unpack(&sandbox_record__descriptor, row->body, arena, error);

        if (record != NULL && record->metadata != NULL) {
            item.id = record->metadata->id;
            item.driver = record->driver;
        }
    }

    if (item.id == NULL || !is_plain(item.id) || !is_plain(item.driver))
        return error_set(error, ERROR_DATA_LOSS, "the record of %s is damaged", item.title);
    inventory->items[inventory->count++] = item;
    return 0;
}

static int
read_holdings(struct inventory *inventory, struct database *database, struct arena *arena,
              struct error *error)
{
    struct store_rows kinds[2];

    if (select_kind(database, "sandbox", arena, &kinds[0], error) < 0 ||
        select_kind(database, "snapshot", arena, &kinds[1], error) < 0)
        return -1;

    inventory->items = arena_alloc(arena, kinds[0].count + kinds[1].count, sizeof(struct holding));
    for (const struct store_rows *rows = kinds; rows < kinds + COUNT(kinds); rows++) {
        for (size_t i = 0; i < rows->count; i++) {
            if (add_row(inventory, &rows->items[i], arena, error) < 0)
                return -1;
        }
    }
    return 0;
}

int
inventory_read(struct inventory *inventory, const char *path, struct arena *arena,
               struct error *error)
{
    struct database *database = sqlite_open_to_read(path, error);
    struct inventory found = { 0 };

    if (database == NULL)
        return -1;

    bool is_whole = read_gateway_id(&found, database, arena, error) == 0 &&
                    read_holdings(&found, database, arena, error) == 0;
    database->type->close(database);
    if (!is_whole)
        return error_wrap(error, "database %s", path);

    *inventory = found;
    return 0;
}

struct strings
inventory_beyond(const struct inventory *present, const struct inventory *other,
                 struct arena *arena)
{
    struct strings titles = { 0 };
    struct table known = { 0 };

    for (size_t i = 0; i < other->count; i++)
        table_put(&known, other->items[i].id, &other->items[i]);
    for (size_t i = 0; i < present->count; i++) {
        if (table_get(&known, present->items[i].id) == NULL)
            strings_add(&titles, arena, present->items[i].title);
    }
    table_free(&known, NULL);
    return titles;
}
