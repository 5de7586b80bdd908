#include "proto/time.h"

#include "proto/wire.h"

#define MS_PER_SECOND 1000
#define NANOS_PER_MS 1000000

static int64_t
total_ms(int64_t seconds, int64_t ms)
{
    int64_t total;

    if (__builtin_mul_overflow(seconds, MS_PER_SECOND, &total) ||
        __builtin_add_overflow(total, ms, &total))
        return seconds < 0 ? INT64_MIN : INT64_MAX;
    return total;
}

Timestamp *
timestamp_from_ms(struct arena *arena, int64_t ms)
{
    Timestamp *timestamp = wire_new(arena, &timestamp__descriptor);

    /* The fraction counts forward even before 1970. */
    int borrow = ms % MS_PER_SECOND < 0;
    timestamp->seconds = ms / MS_PER_SECOND - borrow;
    timestamp->nanos = ((int32_t)(ms % MS_PER_SECOND) + borrow * MS_PER_SECOND) * NANOS_PER_MS;
    return timestamp;
}

int64_t
timestamp_to_ms(const Timestamp *timestamp)
{
    return timestamp == NULL ? 0 : total_ms(timestamp->seconds, timestamp->nanos / NANOS_PER_MS);
}

Duration *
duration_from_ms(struct arena *arena, int64_t ms)
{
    Duration *duration = wire_new(arena, &duration__descriptor);

    duration->seconds = ms / MS_PER_SECOND;
    duration->nanos = (int32_t)(ms % MS_PER_SECOND) * NANOS_PER_MS;
    return duration;
}

int64_t
duration_to_ms(const Duration *duration)
{
    if (duration == NULL)
        return 0;

    int32_t rest = duration->nanos % NANOS_PER_MS;
    return total_ms(duration->seconds, duration->nanos / NANOS_PER_MS + (rest > 0) - (rest < 0));
}
