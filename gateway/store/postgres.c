#include "gateway/store/postgres.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/store/migrations.h"

#define OLDEST_SERVER 140000
#define TRIM_INTERVAL 1000

/*
 * The timeouts end the session of a gateway that has frozen or been cut off, which would else keep
 * its place on the roll and perhaps the clock.
 */
#define BEGIN_SESSION                                                                  \
    "SET idle_session_timeout = '5s'; SET idle_in_transaction_session_timeout = '5s';" \
    "SET default_transaction_isolation = 'read committed'; LISTEN nacre"

/* The lock says that the gateway is alive. The wait outlasts a session that it has left behind. */
#define ANSWER_ROLL "SET LOCAL lock_timeout = '6s'; SELECT pg_advisory_lock(x'%s'::bigint)"

#define ROLL                                                                              \
    "SELECT lpad(to_hex(classid::bigint), 8, '0') || lpad(to_hex(objid::bigint), 8, '0')" \
    " FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted"             \
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

/* Gateways that start together take turns. A lock with two keys is not on the roll. */
#define BEGIN_MIGRATION                                   \
    "BEGIN; SELECT pg_advisory_xact_lock(1851876210, 0);" \
    "CREATE TABLE IF NOT EXISTS clock AS SELECT 0::bigint AS schema, 0::bigint AS tick"

/* Names are in the order of their bytes, as in SQLite, whatever the server's locale. */
#define AFTER_FIRST_MIGRATION                                                               \
    "ALTER TABLE objects ALTER workspace TYPE TEXT COLLATE \"C\","                          \
    " ALTER name TYPE TEXT COLLATE \"C\";"                                                  \
    "CREATE TABLE changes (tick BIGINT NOT NULL, writer TEXT NOT NULL, kind TEXT NOT NULL," \
    " workspace TEXT COLLATE \"C\" NOT NULL, name TEXT COLLATE \"C\" NOT NULL);"            \
    "CREATE INDEX ON changes (tick)"

#define ROW "(" COLUMNS ") VALUES ($1, $2, $3, $4, $5, 1)"
#define KEY "kind = $1 AND workspace = $2 AND name = $3"
#define PREFIX "kind = $1 AND workspace = $2 AND name >= $3 AND starts_with(name, $3)"

/*
 * Makes a change and lists it, and gives each row's version and whether the change is stale. A
 * workspace's own row counts as a part of all that is in it, so that it is never deleted while
 * another gateway puts something there.
 */
#define CHANGE(statement)                                                                 \
    "WITH types AS (SELECT $1::text, $2::text, $3::text, $4::text, $5::bytea, $6::text)," \
    " touched AS (" statement " RETURNING kind, workspace, name, version),"               \
    " listed AS (INSERT INTO changes SELECT tick, $7::text, kind, workspace, name"        \
    "   FROM clock, touched)"                                                             \
    "SELECT version, (SELECT count(*) FROM changes WHERE tick > $8::text::bigint"         \
    "   AND writer <> $7 AND (" KEY " OR kind = 'workspace' AND name = $2"                \
    "   OR $1 = 'workspace' AND workspace = $3)) FROM touched"

static const char *const change_texts[] = {
    [STORE_INSERT] = CHANGE("INSERT INTO objects " ROW " ON CONFLICT DO NOTHING"),
    [STORE_UPDATE] = CHANGE("UPDATE objects SET body = $5, version = version + 1"
                            " WHERE " KEY " AND version = $6::bigint"),
    [STORE_PUT] = CHANGE("INSERT INTO objects " ROW " ON CONFLICT (kind, workspace, name)"
                         " DO UPDATE SET body = $5, version = objects.version + 1"),
    [STORE_DELETE] = CHANGE("DELETE FROM objects WHERE " KEY),
    [STORE_DELETE_PREFIX] = CHANGE("DELETE FROM objects WHERE " PREFIX),
};

static struct postgres *
postgres_of(struct database *database)
{
    return CONTAINER_OF(database, struct postgres, database);
}

static int
begin_session(struct postgres *postgres, struct error *error)
{
    cleanup_free char *answer_roll = xasprintf(ANSWER_ROLL, postgres->database.gateway);

    random_uuid(postgres->writer);
    if (sql_connect(&postgres->session, error) < 0)
        return -1;
    if (libpq.serverVersion(postgres->session.connection) < OLDEST_SERVER)
        return sql_fail(&postgres->session, "it takes PostgreSQL 14 or later", error);
    if (sql_execute(&postgres->session, BEGIN_SESSION, error) < 0)
        return -1;
    if (sql_execute(&postgres->session, answer_roll, error) == 0)
        return 0;
    if (postgres->session.connection == NULL)
        return -1;
    return error_set(error, ERROR_UNAVAILABLE,
                     "another gateway runs with this one's state folder, or with a copy of its "
                     "file \"replica\"; give each its own");
}

static int
migrate(struct sql_session *session, struct error *error)
{
    if (sql_execute(session, BEGIN_MIGRATION, error) < 0)
        return -1;

    cleanup_result PGresult *result =
        sql_query(session, "SELECT schema FROM clock", NULL, 0, error);
    int version = result == NULL ? -1 : (int)MIN(sql_number(result, 0, 0), INT32_MAX);
    int newest = version < 0 ? -1 : database_newest_schema(version, error);
    if (newest < 0)
        return -1;

    for (; version < newest; version++) {
        cleanup_free char *step =
            xasprintf("%s; %s; UPDATE clock SET schema = %d", store_migrations[version],
                      version == 0 ? AFTER_FIRST_MIGRATION : "", version + 1);

        if (sql_execute(session, step, error) < 0)
            return error_wrap(error, "cannot migrate to schema %d", version + 1);
    }
    return sql_execute(session, "COMMIT", error);
}

static void
close_database(struct database *database)
{
    struct postgres *postgres = postgres_of(database);

    sql_free(&postgres->session);
    table_free(&postgres->known, free);
    arena_free(&postgres->arena);
    free(postgres);
}

struct store_row
postgres_read_row(const PGresult *result, int row, struct arena *arena)
{
    return (struct store_row){
        .kind = (const char *)sql_copy(result, row, 0, arena).data,
        .workspace = (const char *)sql_copy(result, row, 1, arena).data,
        .name = (const char *)sql_copy(result, row, 2, arena).data,
        .owner = (const char *)sql_copy(result, row, 3, arena).data,
        .body = sql_copy(result, row, 4, arena),
        .version = sql_number(result, row, 5),
    };
}

static int
select_rows(struct database *database, const struct store_row *prefix, struct arena *arena,
            struct store_rows *rows, struct error *error)
{
    struct postgres *postgres = postgres_of(database);
    bool whole = prefix->workspace == NULL;
    const struct slice key[] = { sql_text(prefix->kind), sql_text(prefix->workspace),
                                 sql_text(prefix->name) };
    const char *statement =
        whole ? "SELECT " COLUMNS " FROM objects WHERE kind = $1 ORDER BY workspace, name"
              : "SELECT " COLUMNS " FROM objects WHERE " PREFIX " ORDER BY name";
    cleanup_result PGresult *result =
        sql_query(&postgres->session, statement, key, whole ? 1 : COUNT(key), error);

    if (result == NULL)
        return -1;
    if (whole && !strings_contain(&postgres->kinds, prefix->kind))
        strings_add(&postgres->kinds, &postgres->arena,
                    arena_strdup(&postgres->arena, prefix->kind));

    rows->count = (size_t)libpq.ntuples(result);
    rows->items = arena_alloc(arena, rows->count, sizeof(*rows->items));
    for (size_t i = 0; i < rows->count; i++) {
        rows->items[i] = postgres_read_row(result, (int)i, arena);
        postgres_note(postgres, &rows->items[i], true);
    }
    return 0;
}

static int
apply_one(struct postgres *postgres, const struct store_change *change, uint64_t seen,
          struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const struct store_row *row = &change->row;
    const struct slice parameters[] = {
        sql_text(row->kind),
        sql_text(row->workspace),
        sql_text(row->name),
        sql_text(row->owner),
        row->body,
        sql_text(arena_printf(&arena, "%" PRIu64, row->version)),
        sql_text(postgres->writer),
        sql_text(arena_printf(&arena, "%" PRIu64, seen)),
    };
    cleanup_result PGresult *result = sql_query(&postgres->session, change_texts[change->action],
                                                parameters, COUNT(parameters), error);

    if (result == NULL)
        return -1;
    if (libpq.ntuples(result) == 0)
        return database_check_untouched(change, error);
    if (sql_number(result, 0, 1) == 0)
        return 0;
    return error_set(error, ERROR_ABORTED,
                     "%s \"%s\" was changed meanwhile through another gateway; try again",
                     row->kind, row->name);
}

static int
apply_all(struct postgres *postgres, const struct database_write *write, uint64_t *tick,
          struct error *error)
{
    cleanup_result PGresult *result = sql_query(
        &postgres->session, "UPDATE clock SET tick = tick + 1 RETURNING tick", NULL, 0, error);

    if (result == NULL)
        return -1;

    /* Also true if the clock has gone back, as when a backup is restored. */
    *tick = sql_number(result, 0, 0);
    if (*tick - 1 - write->seen >= KEPT_TICKS)
        return error_set(error, ERROR_ABORTED, "the gateway is behind its database; try again");

    for (size_t i = 0; i < write->count; i++) {
        if (apply_one(postgres, &write->changes[i], write->seen, error) < 0)
            return -1;
    }
    if (*tick % TRIM_INTERVAL != 0 || *tick <= KEPT_TICKS)
        return 0;

    cleanup_free char *trim =
        xasprintf("DELETE FROM changes WHERE tick <= %" PRIu64, *tick - KEPT_TICKS);
    return sql_execute(&postgres->session, trim, error);
}

/* Every write is as durable as the server makes it: others may act on it at once. */
static int
apply(struct database *database, const struct database_write *write, struct error *error)
{
    struct postgres *postgres = postgres_of(database);
    struct error ignored;
    uint64_t tick = 0;

    if (sql_execute(&postgres->session, "BEGIN", error) < 0)
        return -1;
    if (apply_all(postgres, write, &tick, error) < 0) {
        (void)sql_execute(&postgres->session, "ROLLBACK", &ignored);
        return -1;
    }
    if (sql_execute(&postgres->session, "NOTIFY nacre; COMMIT", error) < 0)
        return -1;

    for (const struct store_change *change = write->changes; change < write->changes + write->count;
         change++)
        postgres_note(postgres, &change->row,
                      change->action != STORE_DELETE && change->action != STORE_DELETE_PREFIX);
    if (tick == postgres->tick + 1)
        postgres->tick = tick;
    return 0;
}

static int
catch_up(struct database *database, struct arena *arena, struct database_news *news,
         struct error *error)
{
    struct postgres *postgres = postgres_of(database);
    bool is_connected = postgres->session.connection != NULL;

    postgres->has_gap = postgres->has_gap || !is_connected;
    if ((is_connected || begin_session(postgres, error) == 0) &&
        postgres_read_news(postgres, arena, news, error) == 0)
        return 0;

    sql_hang_up(&postgres->session, error);
    return -1;
}

static int
call_roll(struct database *database, struct arena *arena, struct strings *gateways,
          struct error *error)
{
    cleanup_result PGresult *result =
        sql_query(&postgres_of(database)->session, ROLL, NULL, 0, error);

    for (int i = 0; result != NULL && i < libpq.ntuples(result); i++)
        strings_add(gateways, arena, (const char *)sql_copy(result, i, 0, arena).data);
    return result == NULL ? -1 : 0;
}

static bool
has_news(struct database *database)
{
    struct sql_session *session = &postgres_of(database)->session;
    bool notified = false;
    struct error ignored;

    if (session->connection == NULL)
        return false;
    if (!libpq.consumeInput(session->connection)) {
        sql_fail(session, libpq.errorMessage(session->connection), &ignored);
        return true;
    }

    for (PGnotify *notice; (notice = libpq.notifies(session->connection)) != NULL;
         libpq.freemem(notice))
        notified = notified || notice->be_pid != libpq.backendPID(session->connection);
    return notified;
}

static int
descriptor(struct database *database)
{
    return libpq.socket(postgres_of(database)->session.connection);
}

struct database *
postgres_open(const char *url, const char *gateway, struct error *error)
{
    static const struct database_type type = {
        close_database, select_rows, apply, catch_up, call_roll, has_news, descriptor,
    };
    struct postgres *postgres = xcalloc(1, sizeof(*postgres));
    uint8_t random[STORE_GATEWAY_SIZE / 2];

    postgres->database.type = &type;
    random_bytes(random, sizeof(random));
    text_hex(postgres->database.gateway, random, sizeof(random));
    if (gateway != NULL)
        (void)snprintf(postgres->database.gateway, STORE_GATEWAY_SIZE, "%s", gateway);

    if (sql_configure(&postgres->session, url, error) == 0) {
        if (begin_session(postgres, error) == 0 && migrate(&postgres->session, error) == 0 &&
            postgres_read_tick(postgres, &postgres->tick, error) == 0) {
            sql_own_address(&postgres->session, postgres->database.own_address);
            return &postgres->database;
        }
        error_wrap(error, "PostgreSQL at %s", postgres->session.label);
    }
    close_database(&postgres->database);
    return NULL;
}
