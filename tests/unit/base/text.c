#include "base/text.h"
#include "tests/unit/unit.h"

TEST(splitting_trims_and_keeps_empty_pieces)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings pieces = text_split(&arena, " a ,,b c,", ',');

    ASSERT_TEXT(text_join(&arena, pieces.items, pieces.count, "|"), "a||b c|");
    CU_ASSERT_EQUAL(text_split(&arena, "", ',').count, 0);
}

TEST(utf8_is_judged_strictly)
{
    static const char *const bad[] = { "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82",
                                       "\x80" };

    for (size_t i = 0; i < COUNT(bad); i++)
        CU_ASSERT(!text_is_utf8(bad[i], strlen(bad[i])));
    CU_ASSERT(text_is_utf8("\xf4\x8f\xbf\xbf\xc3\xa9", 6));
}

TEST(any_bytes_escape_to_inert_utf8_that_fits)
{
    for (int round = 0; round < 5000; round++) {
        char text[16] = "", escaped[64], again[64];
        size_t size = 1 + unit_random(sizeof(escaped));

        for (size_t i = 0; i < sizeof(text) - 1; i++)
            text[i] = (char)unit_random(256);

        size_t length = text_escape(escaped, size, text);
        text_escape(again, sizeof(again), escaped);
        CU_ASSERT(length < size && text_is_utf8(escaped, length) && text_equal(again, escaped));
        CU_ASSERT_PTR_NULL(strpbrk(escaped, "\033\r\n\x7f"));
    }
}

TEST(only_a_close_word_is_suggested)
{
    static const char *const words[] = { "port", "drivers" };

    ASSERT_TEXT(text_nearest("Driver", words, 2), "drivers");
    CU_ASSERT_PTR_NULL(text_nearest("elephant", words, 2));
}
