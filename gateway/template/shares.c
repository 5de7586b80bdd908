#include "gateway/template/shares.h"

#include <sys/param.h>

static uint64_t
sum_up_to(const uint32_t *wishes, size_t count, uint32_t level)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += MIN(wishes[i], level);
    return sum;
}

void
shares_fit(uint32_t *wishes, size_t count, uint32_t limit)
{
    uint32_t level = 0;

    /* The highest that fits, a bit at a time. */
    for (uint32_t bit = UINT32_C(1) << 31; bit != 0; bit >>= 1) {
        if (sum_up_to(wishes, count, level | bit) <= limit)
            level |= bit;
    }

    uint64_t left = limit - sum_up_to(wishes, count, level);
    for (size_t i = 0; i < count; i++) {
        if (wishes[i] > level && left > 0) {
            wishes[i] = level + 1;
            left--;
        } else {
            wishes[i] = MIN(wishes[i], level);
        }
    }
}
