#include "gateway/sandbox/journal.h"

#include "tests/unit/unit.h"

static void
add_line(struct journal *journal, int width)
{
    cleanup_free char *text = xasprintf("%*d", width, (int)journal->next);
    SandboxStreamEvent entry = SANDBOX_STREAM_EVENT__INIT;
    SandboxLogLine line = SANDBOX_LOG_LINE__INIT;

    line.message = text;
    entry.payload_case = SANDBOX_STREAM_EVENT__PAYLOAD_LOG;
    entry.log = &line;
    journal_add(journal, &entry);
}

TEST(a_journal_keeps_its_newest_entries_within_both_limits)
{
    struct journal journal = { 0 };

    for (int i = 0; i < 3 * JOURNAL_MAX_ENTRIES; i++) {
        cleanup_arena struct arena arena = { 0 };

        add_line(&journal, i < 2 * JOURNAL_MAX_ENTRIES ? 1 : (int)unit_random(2000));
        CU_ASSERT(journal.next - journal.first <= JOURNAL_MAX_ENTRIES);
        CU_ASSERT(journal.bytes <= JOURNAL_MAX_BYTES);

        uint64_t number = journal.first + unit_random(journal.next - journal.first);
        const char *text = journal_get(&journal, number, &arena)->log->message;
        CU_ASSERT_EQUAL(strtoull(text, NULL, 10), number);
    }
    CU_ASSERT(journal.first > 2 * (uint64_t)JOURNAL_MAX_ENTRIES);
    journal_free(&journal);
}
