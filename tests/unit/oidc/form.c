#include "login/form.h"

#include "tests/unit/unit.h"

TEST(any_value_comes_back_from_a_form_and_disturbs_no_other)
{
    for (int round = 0; round < 500; round++) {
        cleanup_arena struct arena arena = { 0 };
        char value[24] = { 0 };

        for (size_t i = unit_random(sizeof(value)); i > 0; i--)
            value[i - 1] =
                (char)(round % 2 ? 1 + (int)unit_random(255) : "&=%+ a2"[unit_random(7)]);

        const char *form = FORM(&arena, { "ab", value }, { "a", "last" });
        ASSERT_TEXT(form_value(&arena, form, "ab"), value);
        ASSERT_TEXT(form_value(&arena, form, "a"), "last");
    }
}
