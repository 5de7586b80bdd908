/* These run under tests/rigs/postgres. A database that is opened directly is another gateway. */
#include <libpq-fe.h>

#include "base/table.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/store/collection.h"
#include "nacre/access_records.pb-c.h"
#include "tests/unit/store/store.h"

#define END_SESSIONS                                                                         \
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = " \
    "'nacre'"

static const char *
url(void)
{
    const char *given = getenv("NACRE_TEST_DATABASE");

    CU_ASSERT_PTR_NOT_NULL_FATAL(given);
    return given;
}

static void
execute(const char *statements)
{
    PGconn *connection = PQconnectdb(url());
    PGresult *result = PQexec(connection, statements);

    ASSERT_TEXT(PQerrorMessage(connection), "");
    PQclear(result);
    PQfinish(connection);
}

const char *
empty_place(void)
{
    execute("SET client_min_messages = error; DROP TABLE IF EXISTS objects, changes, clock");
    return url();
}

static struct table heard; /* each thing's body */

static void
hear(UNUSED void *context, const struct store_change *news)
{
    const struct store_row *row = &news->row;

    if (news->action == STORE_PUT)
        table_put(&heard, row->name, arena_copy(&arena, row->body.data, row->body.size));
    else
        table_remove(&heard, row->name);
}

/* Starts the store, following things, and returns the other gateway. */
static struct database *
start_two(void)
{
    start(empty_place());
    ASSERT_TEXT(contents(), "");
    table_free(&heard, NULL);
    store_follow("thing", hear, NULL);

    struct database *other = database_open(url(), NULL, &error);
    CU_ASSERT_PTR_NOT_NULL_FATAL(other);
    return other;
}

static void
write_there(struct database *other, struct store_change one)
{
    struct database_news news;

    CU_ASSERT_FATAL(other->type->catch_up(other, &arena, &news, &error) == 0);

    struct database_write write = { &one, 1, STORE_SURVIVES_CRASH, news.tick };
    CU_ASSERT(other->type->apply(other, &write, &error) == 0);
}

static void
catch_up(void)
{
    do {
        store_catch_up(note_outcome, NULL);
        loop_run();
    } while (error.code == ERROR_UNAVAILABLE);
}

TEST(a_write_that_crosses_another_gateways_is_refused_after_the_news)
{
    struct database *other = start_two();

    write_there(other, change(STORE_PUT, "a", "theirs", 0));
    CU_ASSERT_EQUAL(WRITE(change(STORE_PUT, "b", "", 0), change(STORE_PUT, "a", "ours", 0)),
                    ERROR_ABORTED);
    ASSERT_TEXT(table_get(&heard, "a"), "theirs");

    write_there(other, change(STORE_PUT, "c", "apart", 0));
    CU_ASSERT_EQUAL(WRITE(change(STORE_PUT, "a", "ours", 0)), ERROR_NONE);
    ASSERT_TEXT(contents(), "a=ours@2 c=apart@1");

    other->type->close(other);
    store_close();
}

TEST(what_was_written_during_an_absence_is_heard_afterwards)
{
    struct database *other = start_two();

    write_there(other, change(STORE_PUT, "gone", "1", 0));
    catch_up();
    ASSERT_TEXT(table_get(&heard, "gone"), "1");
    other->type->close(other);

    /* As a restored backup would, this leaves no trace among the changes. */
    execute("UPDATE objects SET name = 'new'; COMMIT;" END_SESSIONS);
    catch_up();
    CU_ASSERT_PTR_NULL(table_get(&heard, "gone"));
    ASSERT_TEXT(table_get(&heard, "new"), "1");
    store_close();
}

TEST(reading_everything_again_does_not_hide_an_edit_under_way)
{
    static struct collection clients = { .kind = "client", .type = &client_record__descriptor };
    ClientRecord record = CLIENT_RECORD__INIT;

    start(empty_place());
    CU_ASSERT_FATAL(collection_load(&clients, &error) == 0);

    for (record.serial = 1; record.serial <= 2; record.serial++) {
        struct transaction *transaction = transaction_begin();

        transaction_put(transaction, &clients, "", "a", &record);
        execute(END_SESSIONS);
        catch_up();

        const ClientRecord *shown = collection_get(&clients, "", "a");
        CU_ASSERT(shown != NULL && shown->serial == record.serial);

        transaction_commit(transaction, note_outcome, NULL);
        loop_run();
        CU_ASSERT_EQUAL(error.code, ERROR_NONE);
    }
    store_close();
}

static void
note_roll(void *context, struct strings gateways, const struct error *outcome)
{
    CU_ASSERT(strings_contain(&gateways, store_gateway()));
    CU_ASSERT(strings_contain(&gateways, context));
    note_outcome(NULL, outcome);
}

TEST(the_roll_names_the_gateways_with_a_session)
{
    struct database *other = start_two();

    store_call_roll(note_roll, other->gateway);
    loop_run();
    other->type->close(other);
    store_close();
}

TEST(a_newer_releases_database_is_refused)
{
    start(empty_place());
    store_close();

    execute("UPDATE clock SET schema = 9999");
    CU_ASSERT_PTR_NULL(database_open(url(), NULL, &error));
    ASSERT_CONTAINS(error.message, "a newer release wrote it");
}

TEST(no_error_shows_the_password)
{
    const char *const urls[] = {
        arena_printf(&arena, "postgres://me:hunter2@/db?host=%s", unit_folder()),
        "postgres://me:hunter2@/db?nonsense=1",
        "postgres://me:x@hunter2@/db",
    };

    for (size_t i = 0; i < COUNT(urls); i++) {
        CU_ASSERT_PTR_NULL(database_open(urls[i], NULL, &error));
        CU_ASSERT_PTR_NULL(strstr(error.message, "hunter2"));
    }
}
