/* Dividing a limit fairly. Pure. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Cuts the largest wishes down until they add up to no more than the limit, and no further. Where
 * it does not divide evenly, the earlier get one more.
 */
void shares_fit(uint32_t *wishes, size_t count, uint32_t limit);
