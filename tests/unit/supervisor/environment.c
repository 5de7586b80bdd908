#include "supervisor/environment.h"

#include "base/text.h"
#include "tests/unit/unit.h"

TEST(a_later_variable_replaces_an_earlier_one_in_place)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings base = text_split(&arena, "A=1,AB=2,B=3", ',');
    const char *const over[] = { "A=x=y\n", "C=", "nonsense", "=nameless" };
    struct strings merged = environment_merge(&arena, &base, over, COUNT(over));

    ASSERT_TEXT(text_join(&arena, merged.items, merged.count, ","), "A=x=y\n,AB=2,B=3,C=");
    CU_ASSERT_PTR_NULL(merged.items[merged.count]);
    CU_ASSERT_PTR_NULL(environment_get(&merged, "ABC"));
}

TEST(merging_keeps_the_last_value_of_every_name_once)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings all = { 0 };

    for (int i = 0; i < 500; i++)
        strings_add(&all, &arena, arena_printf(&arena, "V%d=%d", (int)unit_random(20), i));

    struct strings merged = environment_merge(&arena, &all, NULL, 0);
    CU_ASSERT_EQUAL(merged.count, 20);
    for (int i = 0; i < 20; i++) {
        const char *name = arena_printf(&arena, "V%d", i);

        CU_ASSERT_PTR_EQUAL(environment_get(&merged, name), environment_get(&all, name));
    }
}

TEST(a_profile_cannot_lose_the_images_path)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_TEXT(environment_join_paths(&arena, "/venv:/bin", "/bin:/games"), "/venv:/bin:/games");
    ASSERT_TEXT(environment_join_paths(&arena, "/venv:/bin", "/conda:/bin"), "/conda:/venv:/bin");
    ASSERT_TEXT(environment_join_paths(&arena, "/venv", "/bin"), "/bin:/venv");
    ASSERT_TEXT(environment_join_paths(&arena, "", "/bin"), "/bin");
    ASSERT_TEXT(environment_join_paths(&arena, "/bin", ""), "/bin");
}
