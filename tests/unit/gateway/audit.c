#include "base/text.h"
#include "gateway/audit/batch.h"
#include "gateway/audit/redact.h"
#include "proto/wire.h"
#include "tests/unit/unit.h"

static const char *
redacted(struct arena *arena, const char *text, size_t most, const char *secret)
{
    const struct strings secrets = { .items = &secret, .count = 1 };

    return redact((struct slice){ (const uint8_t *)text, strlen(text) }, most, &secrets, arena);
}

TEST(an_assignment_loses_its_value_but_nothing_that_runs)
{
    static const char *const cases[][2] = {
        { "KEY=abc make", "KEY=*** make" },
        { "export A_1='x y';ls", "export A_1='***';ls" },
        { "A=\"x $(rm -r /)\"", "A=\"***$(rm -r /)\"" },
        { "A=x;rm x", "A=***;rm x" },
        { "A=`id` B= c", "A=`id` B= c" },
        { "dd if=/dev/zero --sizeX=1", "dd if=/dev/zero --sizeX=1" },
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_TEXT(redacted(&arena, cases[i][0], 100, ""), cases[i][1]);
}

static char *
random_text(struct arena *arena, size_t size, const char *alphabet)
{
    char *text = arena_alloc(arena, size + 1, 1);

    for (size_t i = 0; i < size; i++)
        text[i] = alphabet[unit_random(strlen(alphabet))];
    return text;
}

TEST(no_byte_of_a_secret_is_left_wherever_the_text_is_cut)
{
    for (int i = 0; i < 2000; i++) {
        cleanup_arena struct arena arena = { 0 };
        const char *secret = random_text(&arena, REDACT_MIN_SECRET + unit_random(150), "xyz");
        const char *text =
            arena_printf(&arena, "%s%s%s%s", random_text(&arena, unit_random(40), "aB= '\n"),
                         secret, random_text(&arena, unit_random(3), "aB= "), secret);

        CU_ASSERT_PTR_NULL(strpbrk(redacted(&arena, text, unit_random(400), secret), "xyz"));
    }
}

TEST(only_the_input_of_an_interpreter_with_no_other_program_is_a_script)
{
    static const struct {
        const char *words;
        bool is_script;
    } cases[] = {
        { "bash", true },
        { "/bin/sh,-s,one", true },
        { "bash,-euo,pipefail", true },
        { "timeout,5,python3.11,-u,-", true },
        { "bash,-lc,cd src && python3 -", true },
        { "bash,-c,eval \"$(cat)\"", true },
        { "", false },
        { "cat", false },
        { "tee,/opt/node", false },
        { "bash,run.sh", false },
        { "bash,-c,cat > sh", false },
        { "bash,-c,tee key | sh", false },
        { "python3,-c,print()", false },
        { "python3,-m,json.tool", false },
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct strings words = text_split(&arena, cases[i].words, ',');
        bool is_script = redact_stdin_is_script(words.items, words.count);

        ASSERT_TEXT(is_script == cases[i].is_script ? "" : cases[i].words, "");
    }
}

static const AuditNote *
ended_note(uint64_t serial, struct arena *arena)
{
    AuditNote *note = wire_new(arena, &audit_note__descriptor);
    AuditRecord record = AUDIT_RECORD__INIT;

    record.duration_ms = note->serial = note->first_serial = serial;
    struct slice packed = wire_pack(&record, arena);
    note->record = (ProtobufCBinaryData){ packed.size, (uint8_t *)packed.data };
    note->writer = "writer";
    note->ended = true;
    return note;
}

/* Reads it as a reader would: only as a part of the page that its name is in. */
static void
check_row(const struct store_row *row, uint64_t *next, const char **hash, struct arena *arena)
{
    struct rows_slot slots[ROWS_PAGE_SIZE] = { 0 };

    ASSERT_TEXT(row->name, rows_name(*next, arena));
    rows_read(row, *next, ROWS_PAGE_SIZE - *next % ROWS_PAGE_SIZE, slots, arena);

    for (size_t i = 0; i < COUNT(slots) && slots[i].record != NULL; i++) {
        CU_ASSERT_EQUAL(slots[i].record->duration_ms, (*next)++);
        ASSERT_TEXT(slots[i].record->previous_hash, *hash);
        *hash = slots[i].record->hash;
    }
}

TEST(batches_of_any_size_make_one_chain_of_a_bounded_length)
{
    cleanup_arena struct arena arena = { 0 };
    AuditHead *head = rows_restore_head((struct store_rows){ 0 }, &arena);
    uint64_t serial = 0, next = 1;
    const char *hash = "";

    for (int turn = 0; turn < 30; turn++) {
        struct batch batch = { .head = head, .max_records = 250, .n_notes = 1 + unit_random(260) };
        size_t count;

        batch.notes = arena_alloc(&arena, batch.n_notes, sizeof(*batch.notes));
        for (size_t i = 0; i < batch.n_notes; i++)
            batch.notes[i] = ended_note(++serial, &arena);

        struct store_change *changes = batch_plan(&batch, &count);
        for (size_t i = 1; i < count && changes[i].action == STORE_PUT; i++)
            check_row(&changes[i].row, &next, &hash, &arena);
        head = rows_read_head((struct store_rows){ &changes[0].row, 1 }, &arena);
        arena_free(&batch.arena);

        uint64_t kept = head->last + 1 - head->first;
        CU_ASSERT(next == serial + 1 && batch_find_mark(head, "writer") == serial);
        CU_ASSERT(kept >= MIN(serial, 250) && kept < 250 + ROWS_PAGE_SIZE);
        ASSERT_TEXT(head->last_hash, hash);
    }
}
