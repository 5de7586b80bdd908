#include "base/text.h"
#include "proto/dialect_rules.h"

#define MAX_WORDS 3

/* By the field's number. Each list is in the order of its enum, from 1; 0 is the empty word. */
static const char *const words[][MAX_WORDS] = {
    [4] = { "skip", "terminate", "passthrough" },
    [5] = { "enforce", "audit" },
    [6] = { "read-only", "read-write", "full" },
};

static size_t
count_words(const char *const *list)
{
    size_t count = 0;

    while (count < MAX_WORDS && list[count] != NULL)
        count++;
    return count;
}

enum verdict
word_to_enum(struct edit *edit)
{
    struct rewrite *rewrite = edit->rewrite;
    struct slice word = edit->record.bytes;
    const char *const *list = words[edit->record.number];
    size_t count = count_words(list);

    if (!record_is_bytes(&edit->record)) {
        rewrite->dialect = DIALECT_0_1;
        return VERDICT_KEEP;
    }

    rewrite->dialect = DIALECT_0_0;
    if (word.size == 0)
        return VERDICT_DROP;

    for (size_t i = 0; i < count; i++) {
        if (strlen(list[i]) == word.size && memcmp(list[i], word.data, word.size) == 0) {
            record_write_integer(edit->output, edit->to, i + 1);
            return VERDICT_DROP;
        }
    }

    char shown[64];
    text_escape(shown, sizeof(shown),
                arena_copy(rewrite->arena, word.data, MIN(word.size, sizeof(shown))));
    error_set(rewrite->error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: %s", shown,
              text_join(rewrite->arena, list, count, ", "));
    return VERDICT_FAIL;
}

enum verdict
enum_to_word(struct edit *edit)
{
    const char *const *list = words[edit->record.number];
    uint64_t value = edit->record.integer;

    if (!dialect_is_older(edit->rewrite->dialect))
        return VERDICT_KEEP;

    /* A value without a word goes out as digits, which no client takes for the default. */
    const char *word = value >= 1 && value <= count_words(list)
                           ? list[value - 1]
                           : arena_printf(edit->rewrite->arena, "%d", (int32_t)value);
    record_write_text(edit->output, edit->to, word);
    return VERDICT_DROP;
}
