#include "gateway/api/page.h"

#include "proto/messages.h"
#include "proto/wire.h"
#include "tests/unit/unit.h"

#define POSITIONS 200

TEST(items_that_stay_are_listed_once_whatever_comes_and_goes)
{
    for (int round = 0; round < 50; round++) {
        cleanup_arena struct arena arena = { 0 };
        int seen[POSITIONS] = { 0 };
        const char *token = "";
        struct page page;
        struct error error;

        do {
            int32_t size = 1 + (int32_t)unit_random(20);

            CU_ASSERT_FATAL(page_open(&page, &arena, size, token, &error) == 0);
            for (uint64_t i = 1; i < POSITIONS && !page_is_full(&page); i++) {
                bool present = i % 2 == 0 || unit_random(2);

                if (present && page_wants(&page, i)) {
                    page_add(&page, wire_new(&arena, &sandbox__descriptor));
                    seen[i]++;
                }
            }
            CU_ASSERT(page.count <= (size_t)size);
            token = page.next_token;
        } while (page_is_full(&page));

        for (int i = 1; i < POSITIONS; i++)
            CU_ASSERT(i % 2 == 0 ? seen[i] == 1 : seen[i] <= 1);
    }
}

TEST(a_made_up_token_or_size_is_refused)
{
    cleanup_arena struct arena arena = { 0 };
    struct page page;
    struct error error;

    CU_ASSERT(page_open(&page, &arena, 0, "nonsense", &error) < 0);
    ASSERT_TEXT(error.field, "page_token");
    CU_ASSERT(page_open(&page, &arena, -1, "", &error) < 0);
    ASSERT_TEXT(error.field, "page_size");
}
