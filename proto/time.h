/*
 * Timestamps and durations as milliseconds. Reading takes NULL for 0, and gives the nearest int64_t
 * for what is out of range.
 */
#pragma once

#include "base/arena.h"
#include "google/well_known.pb-c.h"

Timestamp *timestamp_from_ms(struct arena *, int64_t ms);
int64_t timestamp_to_ms(const Timestamp *);

Duration *duration_from_ms(struct arena *, int64_t ms);

/* Rounds away from zero, so that a very short timeout does not turn into none. */
int64_t duration_to_ms(const Duration *);
