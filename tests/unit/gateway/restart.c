#include "gateway/lifecycle/restart.h"

#include "tests/unit/unit.h"

TEST(pauses_double_from_the_second_restart_and_stop_growing)
{
    static const uint64_t seconds[] = { 0, 1, 2, 4, 8, 16, 32, 64, 128, 180, 180 };

    for (uint32_t i = 0; i < COUNT(seconds); i++)
        CU_ASSERT_EQUAL(restart_pause_ms(i + 1), seconds[i] * 1000);
    CU_ASSERT_EQUAL(restart_pause_ms(66), 180000);
    CU_ASSERT_EQUAL(restart_pause_ms(UINT32_MAX), 180000);
}
