#include <stdalign.h>

#include "base/arena.h"
#include "tests/unit/unit.h"

TEST(allocations_are_zeroed_aligned_and_apart)
{
    cleanup_arena struct arena arena = { 0 };
    uint8_t *pieces[200];
    size_t sizes[COUNT(pieces)], wrong = 0;

    for (size_t i = 0; i < COUNT(pieces); i++) {
        sizes[i] = unit_random(i % 20 == 0 ? 100000 : 100);
        pieces[i] = arena_alloc(&arena, 1, sizes[i]);
        wrong += (uintptr_t)pieces[i] % alignof(max_align_t) != 0;
        for (size_t at = 0; at < sizes[i]; at++)
            wrong += pieces[i][at] != 0;
        memset(pieces[i], (int)i, sizes[i]);
    }
    for (size_t i = 0; i < COUNT(pieces); i++) {
        for (size_t at = 0; at < sizes[i]; at++)
            wrong += pieces[i][at] != i;
    }
    CU_ASSERT_EQUAL(wrong, 0);
}

TEST(a_list_of_strings_always_ends_with_null)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings list = { 0 };

    for (int i = 0; i < 100; i++) {
        strings_add(&list, &arena, arena_printf(&arena, "%d", i));
        CU_ASSERT_PTR_NULL(list.items[list.count]);
    }
    ASSERT_TEXT(list.items[42], "42");
}
