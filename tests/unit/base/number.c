#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "tests/unit/unit.h"

static struct error error;
static uint64_t value;

TEST(a_whole_number_is_digits_alone_and_in_range)
{
    static const char *const bad[] = { "",   " 1",  "1 ",  "+1",
                                       "-1", "0x1", "1.0", "18446744073709551616" };
    char text[32];

    for (size_t i = 0; i < COUNT(bad); i++)
        CU_ASSERT_EQUAL(number_parse(bad[i], 0, UINT64_MAX, &value, &error), -1);

    for (int round = 0; round < 1000; round++) {
        uint64_t number = 1 + (unit_random(UINT64_MAX - 1) >> unit_random(64));

        (void)snprintf(text, sizeof(text), "%" PRIu64, number);
        CU_ASSERT(number_parse(text, number, number, &value, &error) == 0 && value == number);
        CU_ASSERT_EQUAL(number_parse(text, 0, number - 1, &value, &error), -1);
    }
}

TEST(units_scale_and_round_up)
{
    CU_ASSERT(number_parse_bytes("1.5Gi", &value, &error) == 0 && value == 1536 * MIB);
    CU_ASSERT(number_parse_bytes("8G", &value, &error) == 0 && value == 8000000000);
    CU_ASSERT(number_parse_cpu("0.0001", &value, &error) == 0 && value == 1);
    CU_ASSERT(number_parse_cpu("500m", &value, &error) == 0 && value == 500);
    CU_ASSERT(number_parse_duration("1.5h", &value, &error) == 0 && value == 5400000);
    CU_ASSERT_EQUAL(number_parse_bytes("9999999999Ti", &value, &error), -1);
    CU_ASSERT_EQUAL(number_parse_bytes(".Gi", &value, &error), -1);
    CU_ASSERT_EQUAL(number_parse_duration("1w", &value, &error), -1);
}
