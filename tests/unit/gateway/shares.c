#include "gateway/template/shares.h"

#include <sys/param.h>

#include "tests/unit/unit.h"

#define MAX_WISHES 8

TEST(what_does_not_divide_goes_to_the_earlier)
{
    uint32_t wishes[] = { UINT32_MAX, 1, UINT32_MAX, UINT32_MAX };

    shares_fit(wishes, 4, 9);
    CU_ASSERT(memcmp(wishes, (uint32_t[]){ 3, 1, 3, 2 }, sizeof(wishes)) == 0);
}

TEST(shares_use_the_limit_and_none_is_cut_for_a_larger_one)
{
    for (int round = 0; round < 2000; round++) {
        uint32_t wishes[MAX_WISHES], shares[MAX_WISHES], largest = 0;
        uint32_t limit = (uint32_t)unit_random(40);
        size_t count = unit_random(MAX_WISHES + 1);
        uint64_t wished = 0, given = 0;

        for (size_t i = 0; i < count; i++)
            wished += shares[i] = wishes[i] = (uint32_t)unit_random(12);
        shares_fit(shares, count, limit);

        for (size_t i = 0; i < count; i++) {
            given += shares[i];
            largest = MAX(largest, shares[i]);
        }
        CU_ASSERT_EQUAL(given, MIN(wished, limit));
        for (size_t i = 0; i < count; i++)
            CU_ASSERT(shares[i] == wishes[i] ||
                      (shares[i] < wishes[i] && shares[i] + 1 >= largest));
    }
}
