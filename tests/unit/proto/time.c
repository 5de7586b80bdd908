#include "proto/time.h"
#include "tests/unit/unit.h"

TEST(milliseconds_come_back_unchanged)
{
    cleanup_arena struct arena arena = { 0 };

    for (int i = 0; i < 1000; i++) {
        int64_t ms = (int64_t)unit_random(UINT32_MAX) - INT32_MAX;
        Timestamp *timestamp = timestamp_from_ms(&arena, ms);

        CU_ASSERT(timestamp->nanos >= 0);
        CU_ASSERT_EQUAL(timestamp_to_ms(timestamp), ms);
        CU_ASSERT_EQUAL(duration_to_ms(duration_from_ms(&arena, ms)), ms);
    }
}

TEST(a_duration_neither_vanishes_nor_overflows)
{
    Duration duration = DURATION__INIT;

    duration.nanos = 1;
    CU_ASSERT_EQUAL(duration_to_ms(&duration), 1);
    duration.seconds = INT64_MAX;
    CU_ASSERT_EQUAL(duration_to_ms(&duration), INT64_MAX);
    duration.seconds = INT64_MIN;
    CU_ASSERT_EQUAL(duration_to_ms(&duration), INT64_MIN);
    CU_ASSERT_EQUAL(duration_to_ms(NULL), 0);
}
