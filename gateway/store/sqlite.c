#include "gateway/store/database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>

#include "base/text.h"
#include "gateway/store/migrations.h"

#define BUSY_TIMEOUT_MS 5000

/* Every statement numbers its parameters alike, so that one function binds a row to any. */
#define ROW "(kind, workspace, name, owner, body, version) VALUES (?1, ?2, ?3, ?4, ?5, 1)"
#define KEY "kind = ?1 AND workspace = ?2 AND name = ?3"
#define COLUMNS "kind, workspace, name, owner, body, version"

/* No UTF-8 text holds the byte 0xff, so this range is the names that start with ?3. */
#define PREFIX "kind = ?1 AND workspace = ?2 AND name >= ?3 AND name < ?3 || CAST(x'ff' AS TEXT)"

enum {
    SELECT_KIND = STORE_DELETE_PREFIX + 1,
    SELECT_PREFIX,
    N_STATEMENTS
};

static const char *const statement_texts[N_STATEMENTS] = {
    [STORE_INSERT] = "INSERT INTO objects " ROW " ON CONFLICT DO NOTHING",
    [STORE_UPDATE] = "UPDATE objects SET body = ?5, version = version + 1"
                     " WHERE " KEY " AND version = ?6",
    [STORE_PUT] = "INSERT INTO objects " ROW " ON CONFLICT (kind, workspace, name)"
                  " DO UPDATE SET body = ?5, version = objects.version + 1",
    [STORE_DELETE] = "DELETE FROM objects WHERE " KEY,
    [STORE_DELETE_PREFIX] = "DELETE FROM objects WHERE " PREFIX,
    [SELECT_KIND] = "SELECT " COLUMNS " FROM objects WHERE kind = ?1 ORDER BY workspace, name",
    [SELECT_PREFIX] = "SELECT " COLUMNS " FROM objects WHERE " PREFIX " ORDER BY name",
};

struct sqlite {
    struct database base;
    sqlite3 *connection;
    sqlite3_stmt *statements[N_STATEMENTS];
    enum store_durability durability;
    int lock;
};

static int
fail(struct sqlite *database, struct error *error)
{
    bool full = sqlite3_errcode(database->connection) == SQLITE_FULL ||
                sqlite3_system_errno(database->connection) == ENOSPC;

    if (full)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED, "the gateway's disk is full");
    return error_set(error, ERROR_UNAVAILABLE, "the database failed: %s",
                     sqlite3_errmsg(database->connection));
}

static int
execute(struct sqlite *database, const char *sql, struct error *error)
{
    if (sqlite3_exec(database->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        return fail(database, error);
    return 0;
}

static int
read_version(struct sqlite *database, struct error *error)
{
    sqlite3_stmt *statement = NULL;
    int version;

    if (sqlite3_prepare_v2(database->connection, "PRAGMA user_version", -1, &statement, NULL) ==
            SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        version = MAX(0, sqlite3_column_int(statement, 0));
    else
        version = fail(database, error);
    sqlite3_finalize(statement);
    return version;
}

static int
migrate(struct sqlite *database, struct error *error)
{
    int version = read_version(database, error);
    int newest = version < 0 ? -1 : database_newest_schema(version, error);

    if (newest < 0)
        return -1;
    if (execute(database, "PRAGMA journal_mode = WAL; PRAGMA secure_delete = FAST", error) < 0)
        return -1;

    for (; version < newest; version++) {
        cleanup_free char *step = xasprintf("BEGIN; %s; PRAGMA user_version = %d; COMMIT",
                                            store_migrations[version], version + 1);

        if (execute(database, step, error) < 0)
            return error_wrap(error, "cannot migrate to schema %d", version + 1);
    }
    return 0;
}

/* Also makes the file, so that it and the journals that copy its mode are private. */
static int
lock_file(struct sqlite *database, const char *path, struct error *error)
{
    if (text_equal(path, ":memory:"))
        return 0;

    database->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database->lock < 0)
        return error_errno(error, "cannot open it");
    if (flock(database->lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? error_set(error, ERROR_FAILED_PRECONDITION, "another gateway is using it")
                   : error_errno(error, "cannot lock it");
    return 0;
}

static int
prepare_statements(struct sqlite *database, struct error *error)
{
    for (size_t i = 0; i < N_STATEMENTS; i++) {
        if (sqlite3_prepare_v2(database->connection, statement_texts[i], -1,
                               &database->statements[i], NULL) != SQLITE_OK)
            return fail(database, error);
    }
    return 0;
}

static int
set_up(struct sqlite *database, const char *path, struct error *error)
{
    if (lock_file(database, path, error) < 0)
        return -1;
    if (sqlite3_open_v2(path, &database->connection, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
        return fail(database, error);

    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    if (execute(database, "PRAGMA synchronous = FULL", error) < 0 || migrate(database, error) < 0)
        return -1;
    return prepare_statements(database, error);
}

static int
set_up_to_read(struct sqlite *database, const char *path, struct error *error)
{
    if (sqlite3_open_v2(path, &database->connection, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK)
        return fail(database, error);
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);

    int version = read_version(database, error);
    if (version < 0 || database_newest_schema(version, error) < 0)
        return -1;
    return prepare_statements(database, error);
}

static void
close_database(struct database *base)
{
    struct sqlite *database = CONTAINER_OF(base, struct sqlite, base);

    for (size_t i = 0; i < N_STATEMENTS; i++)
        sqlite3_finalize(database->statements[i]);
    sqlite3_close(database->connection);

    /* Last, because closing any descriptor of the file drops SQLite's own locks on it. */
    close_fd(&database->lock);
    free(database);
}

/* Parameters that the statement lacks are passed over. Static binding cannot otherwise fail. */
static sqlite3_stmt *
bind_row(struct sqlite *database, int which, const struct store_row *row)
{
    sqlite3_stmt *statement = database->statements[which];
    const void *body = row->body.size == 0 ? "" : (const void *)row->body.data;

    sqlite3_bind_text(statement, 1, row->kind, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, row->workspace, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 3, row->name, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 4, row->owner == NULL ? "" : row->owner, -1, SQLITE_STATIC);
    sqlite3_bind_blob64(statement, 5, body, row->body.size, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 6, (sqlite3_int64)row->version);
    return statement;
}

static void
release(sqlite3_stmt **statement)
{
    sqlite3_reset(*statement);
    sqlite3_clear_bindings(*statement);
}

static struct slice
copy_column(sqlite3_stmt *statement, int column, struct arena *arena)
{
    const void *data = sqlite3_column_blob(statement, column);
    size_t size = (size_t)sqlite3_column_bytes(statement, column);

    return (struct slice){ arena_copy(arena, data, size), size };
}

static int
select_rows(struct database *base, const struct store_row *prefix, struct arena *arena,
            struct store_rows *rows, struct error *error)
{
    struct sqlite *database = CONTAINER_OF(base, struct sqlite, base);
    CLEANUP(release)
    sqlite3_stmt *statement =
        bind_row(database, prefix->workspace == NULL ? SELECT_KIND : SELECT_PREFIX, prefix);
    cleanup_buffer struct buffer found = { 0 };
    int result;

    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
        struct store_row row = {
            .kind = (const char *)copy_column(statement, 0, arena).data,
            .workspace = (const char *)copy_column(statement, 1, arena).data,
            .name = (const char *)copy_column(statement, 2, arena).data,
            .owner = (const char *)copy_column(statement, 3, arena).data,
            .body = copy_column(statement, 4, arena),
            .version = (uint64_t)sqlite3_column_int64(statement, 5),
        };

        buffer_append(&found, &row, sizeof(row));
    }
    if (result != SQLITE_DONE)
        return fail(database, error);

    rows->items = arena_copy(arena, found.data, found.size);
    rows->count = found.size / sizeof(struct store_row);
    return 0;
}

static int
apply_one(struct sqlite *database, const struct store_change *change, struct error *error)
{
    const struct store_row *row = &change->row;
    CLEANUP(release) sqlite3_stmt *statement = bind_row(database, (int)change->action, row);

    if (sqlite3_step(statement) != SQLITE_DONE)
        return fail(database, error);
    return sqlite3_changes(database->connection) > 0 ? 0 : database_check_untouched(change, error);
}

static int
set_durability(struct sqlite *database, enum store_durability durability, struct error *error)
{
    const char *pragma = durability == STORE_SURVIVES_POWER_CUT ? "PRAGMA synchronous = FULL"
                                                                : "PRAGMA synchronous = NORMAL";

    if (durability != database->durability && execute(database, pragma, error) < 0)
        return -1;
    database->durability = durability;
    return 0;
}

static int
apply(struct database *base, const struct database_write *write, struct error *error)
{
    struct sqlite *database = CONTAINER_OF(base, struct sqlite, base);

    if (set_durability(database, write->durability, error) < 0)
        return -1;

    int result = execute(database, "BEGIN IMMEDIATE", error);
    for (size_t i = 0; result == 0 && i < write->count; i++)
        result = apply_one(database, &write->changes[i], error);
    if (result == 0)
        result = execute(database, "COMMIT", error);

    if (!sqlite3_get_autocommit(database->connection))
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    return result;
}

static struct database *
open_with(int (*begin)(struct sqlite *, const char *path, struct error *), const char *path,
          struct error *error)
{
    static const struct database_type type = {
        .close = close_database,
        .select = select_rows,
        .apply = apply,
    };
    struct sqlite *database = xmalloc(sizeof(*database));

    *database = (struct sqlite){
        .base.type = &type,
        .durability = STORE_SURVIVES_POWER_CUT,
        .lock = -1,
    };
    if (begin(database, path, error) < 0) {
        error_wrap(error, "database %s", path);
        close_database(&database->base);
        return NULL;
    }
    return &database->base;
}

struct database *
sqlite_open(const char *path, struct error *error)
{
    return open_with(set_up, path, error);
}

struct database *
sqlite_open_to_read(const char *path, struct error *error)
{
    return open_with(set_up_to_read, path, error);
}

/* The copy has no free pages, and so nothing of what was deleted. */
static int
vacuum_into(struct sqlite *database, const char *path, struct error *error)
{
    cleanup_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (file < 0)
        return error_errno(error, "cannot make it");

    char *statement = must_allocate(sqlite3_mprintf("VACUUM INTO %Q", path));
    int result = sqlite3_exec(database->connection, statement, NULL, NULL, NULL);
    sqlite3_free(statement);
    if (result != SQLITE_OK)
        return error_set(error, ERROR_UNAVAILABLE, "%s", sqlite3_errmsg(database->connection));
    return 0;
}

int
sqlite_copy(const char *path, const char *new_path, struct error *error)
{
    struct database *base = sqlite_open_to_read(path, error);

    if (base == NULL)
        return -1;

    int result = vacuum_into(CONTAINER_OF(base, struct sqlite, base), new_path, error);
    close_database(base);
    return result < 0 ? error_wrap(error, "cannot copy the database %s to %s", path, new_path) : 0;
}
