#include <sqlite3.h>

#include "base/file.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/store/collection.h"
#include "gateway/store/database.h"
#include "nacre/access_records.pb-c.h"
#include "tests/unit/unit.h"

static struct arena arena;
static struct error error;

static const char *
path(void)
{
    return arena_printf(&arena, "%s/gateway.db", unit_folder());
}

static void
start(void)
{
    static bool has_loop;

    CU_ASSERT_FATAL(has_loop || loop_open(&error) == 0);
    has_loop = true;
    CU_ASSERT_FATAL(store_open(path(), &error) == 0);
}

static void
note_outcome(UNUSED void *context, const struct error *outcome)
{
    error = outcome == NULL ? (struct error){ 0 } : *outcome;
    loop_stop();
}

static struct store_change
change(int action, const char *name, const char *body, uint64_t version)
{
    struct slice bytes = { (const uint8_t *)body, strlen(body) };

    return (struct store_change){ action, { "thing", "w", name, NULL, version, bytes } };
}

static enum error_code
write_all(const struct store_change *changes, size_t count)
{
    store_write(changes, count, STORE_SURVIVES_CRASH, note_outcome, NULL);
    loop_run();
    return error.code;
}

#define WRITE(...)                                    \
    write_all((struct store_change[]){ __VA_ARGS__ }, \
              sizeof((struct store_change[]){ __VA_ARGS__ }) / sizeof(struct store_change))

/* As name=body@version, in order. */
static const char *
contents(void)
{
    struct store_rows rows;
    struct strings words = { 0 };

    CU_ASSERT_FATAL(store_load("thing", &arena, &rows, &error) == 0);
    for (const struct store_row *row = rows.items; row < rows.items + rows.count; row++)
        strings_add(&words, &arena,
                    arena_printf(&arena, "%s=%.*s@%d", row->name, (int)row->body.size,
                                 row->body.data, (int)row->version));
    return text_join(&arena, words.items, words.count, " ");
}

TEST(a_write_is_all_or_nothing_and_compares_versions)
{
    start();
    CU_ASSERT_EQUAL(WRITE(change(STORE_INSERT, "a", "1", 0)), ERROR_NONE);
    CU_ASSERT_EQUAL(WRITE(change(STORE_PUT, "b", "", 0), change(STORE_INSERT, "a", "2", 0)),
                    ERROR_ALREADY_EXISTS);
    CU_ASSERT_EQUAL(WRITE(change(STORE_UPDATE, "a", "3", 1)), ERROR_NONE);
    CU_ASSERT_EQUAL(WRITE(change(STORE_UPDATE, "a", "4", 1)), ERROR_ABORTED);
    store_close();

    start();
    ASSERT_TEXT(contents(), "a=3@2");
    store_close();
}

TEST(a_prefix_is_text_and_no_pattern)
{
    start();
    WRITE(change(STORE_PUT, "a%", "", 0), change(STORE_PUT, "a%\xc3\xa9", "", 0),
          change(STORE_PUT, "ab", "", 0), change(STORE_PUT, "'; --", "", 0));
    CU_ASSERT_EQUAL(WRITE(change(STORE_DELETE_PREFIX, "a%", "", 0)), ERROR_NONE);
    ASSERT_TEXT(contents(), "'; --=@1 ab=@1");
    store_close();
}

TEST(a_newer_releases_database_is_refused_untouched)
{
    cleanup_buffer struct buffer before = { 0 };
    cleanup_buffer struct buffer after = { 0 };
    sqlite3 *newer;

    CU_ASSERT_FATAL(sqlite3_open(path(), &newer) == SQLITE_OK);
    sqlite3_exec(newer, "CREATE TABLE t (x); PRAGMA user_version = 9999", NULL, NULL, NULL);
    sqlite3_close(newer);

    file_read(AT_FDCWD, path(), MIB, &before, &error);
    CU_ASSERT_PTR_NULL(database_open(path(), &error));
    ASSERT_CONTAINS(error.message, "a newer release wrote it");
    file_read(AT_FDCWD, path(), MIB, &after, &error);
    CU_ASSERT(before.size == after.size && memcmp(before.data, after.data, after.size) == 0);
}

TEST(a_database_serves_one_gateway_at_a_time)
{
    start();
    CU_ASSERT_PTR_NULL(database_open(path(), &error));
    ASSERT_CONTAINS(error.message, "another gateway is using it");
    store_close();
}

static const char *
id_of(const struct collection *collection, const char *name)
{
    const ClientRecord *record = collection_get(collection, "", name);

    return record == NULL ? "none" : record->id;
}

/* A NULL id removes the client. */
static void
set_client(struct collection *clients, const char *name, const char *id, bool refused,
           store_written *done)
{
    struct transaction *transaction = transaction_begin();
    struct store_change impossible = change(STORE_UPDATE, "missing", "", 1);
    ClientRecord record = CLIENT_RECORD__INIT;

    record.id = id;
    transaction_put(transaction, clients, "", name, id == NULL ? NULL : &record);
    if (refused)
        transaction_include(transaction, &impossible);
    transaction_commit(transaction, done, NULL);
}

static void
ignore_outcome(UNUSED void *context, UNUSED const struct error *outcome)
{
}

TEST(overlapping_edits_show_at_once_and_settle_on_what_was_stored)
{
    static struct collection clients = { .kind = "client", .type = &client_record__descriptor };
    const char *stored = "none";

    start();
    for (int round = 0; round < 30; round++) {
        for (int left = (int)unit_random(4); left >= 0; left--) {
            const char *id = unit_random(3) ? arena_printf(&arena, "%d.%d", round, left) : NULL;
            bool refused = unit_random(2);

            set_client(&clients, "a", id, refused, left == 0 ? note_outcome : ignore_outcome);
            ASSERT_TEXT(id_of(&clients, "a"), id == NULL ? "none" : id);
            if (!refused)
                stored = id == NULL ? "none" : id;
        }
        loop_run();
        ASSERT_TEXT(id_of(&clients, "a"), stored);
        CU_ASSERT_EQUAL(collection_size(&clients), !text_equal(stored, "none"));
    }
    store_close();
}
