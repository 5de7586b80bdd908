#include "tests/unit/store/store.h"

#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/store/collection.h"
#include "nacre/access_records.pb-c.h"

struct arena arena;
struct error error;

void
start(const char *place)
{
    static bool has_loop;

    CU_ASSERT_FATAL(has_loop || loop_open(&error) == 0);
    has_loop = true;
    CU_ASSERT_FATAL(store_open(place, &error) == 0);
}

void
note_outcome(UNUSED void *context, const struct error *outcome)
{
    error = outcome == NULL ? (struct error){ 0 } : *outcome;
    loop_stop();
}

struct store_change
change(int action, const char *name, const char *body, uint64_t version)
{
    struct slice bytes = { (const uint8_t *)body, strlen(body) };

    return (struct store_change){ action, { "thing", "w", name, NULL, version, bytes } };
}

enum error_code
write_all(const struct store_change *changes, size_t count)
{
    store_write(changes, count, STORE_SURVIVES_CRASH, note_outcome, NULL);
    loop_run();
    return error.code;
}

const char *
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
    const char *place = empty_place();

    start(place);
    CU_ASSERT_EQUAL(WRITE(change(STORE_INSERT, "a", "1", 0)), ERROR_NONE);
    CU_ASSERT_EQUAL(WRITE(change(STORE_PUT, "b", "", 0), change(STORE_INSERT, "a", "2", 0)),
                    ERROR_ALREADY_EXISTS);
    CU_ASSERT_EQUAL(WRITE(change(STORE_UPDATE, "a", "3", 1)), ERROR_NONE);
    CU_ASSERT_EQUAL(WRITE(change(STORE_UPDATE, "a", "4", 1)), ERROR_ABORTED);
    store_close();

    start(place);
    ASSERT_TEXT(contents(), "a=3@2");
    store_close();
}

TEST(a_prefix_is_text_and_no_pattern)
{
    start(empty_place());
    WRITE(change(STORE_PUT, "a%", "", 0), change(STORE_PUT, "a%\xc3\xa9", "", 0),
          change(STORE_PUT, "ab", "", 0), change(STORE_PUT, "B", "", 0),
          change(STORE_PUT, "'; --", "", 0));
    CU_ASSERT_EQUAL(WRITE(change(STORE_DELETE_PREFIX, "a%", "", 0)), ERROR_NONE);
    ASSERT_TEXT(contents(), "'; --=@1 B=@1 ab=@1");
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

    start(empty_place());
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
