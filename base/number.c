#include "base/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>

#include "base/text.h"

#define MAX_DECIMALS 6

struct unit {
    const char *suffix;
    uint64_t factor;
};

/* Adds the digits at *text to *value. Returns how many there were, or -1 on overflow. */
static int
read_digits(const char **text, uint64_t *value)
{
    int count = 0;

    for (; isdigit((unsigned char)**text); (*text)++, count++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **text - '0', value))
            return -1;
    }
    return count;
}

int
number_parse(const char *text, uint64_t least, uint64_t most, uint64_t *value, struct error *error)
{
    const char *rest = text;
    uint64_t number = 0;

    if (read_digits(&rest, &number) <= 0 || *rest != '\0' || number < least || number > most)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text, least,
                         most);
    *value = number;
    return 0;
}

/* A decimal and one of the units. Rounds up, so that a small amount never becomes none. */
static bool
read_scaled(const char *text, const struct unit *units, uint64_t *value)
{
    uint64_t digits = 0, divisor = 1;
    int whole = read_digits(&text, &digits), decimals = 0;

    if (whole >= 0 && *text == '.') {
        text++;
        decimals = read_digits(&text, &digits);
    }
    if (whole < 0 || decimals < 0 || whole + decimals == 0 || decimals > MAX_DECIMALS)
        return false;
    while (decimals-- > 0)
        divisor *= 10;

    for (; units->suffix != NULL; units++) {
        if (!text_equal(text, units->suffix))
            continue;

        __uint128_t scaled = ((__uint128_t)digits * units->factor + divisor - 1) / divisor;
        if (scaled > INT64_MAX)
            return false;
        *value = (uint64_t)scaled;
        return true;
    }
    return false;
}

static int
parse_scaled(const char *text, const struct unit *units, const char *expected, uint64_t *value,
             struct error *error)
{
    if (!read_scaled(text, units, value))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not %s", text, expected);
    return 0;
}

int
number_parse_bytes(const char *text, uint64_t *bytes, struct error *error)
{
    static const struct unit units[] = {
        { "", 1 },
        { "k", 1000 },
        { "K", 1000 },
        { "M", 1000000 },
        { "G", 1000000000 },
        { "T", 1000000000000 },
        { "Ki", 1ULL << 10 },
        { "Mi", 1ULL << 20 },
        { "Gi", 1ULL << 30 },
        { "Ti", 1ULL << 40 },
        { NULL, 0 },
    };

    return parse_scaled(text, units, "a size such as 512Mi, 4Gi or 8G", bytes, error);
}

int
number_parse_cpu(const char *text, uint64_t *millicores, struct error *error)
{
    static const struct unit units[] = { { "", 1000 }, { "m", 1 }, { NULL, 0 } };

    return parse_scaled(text, units, "a number of cores such as 2, 0.5 or 500m", millicores, error);
}

int
number_parse_duration(const char *text, uint64_t *milliseconds, struct error *error)
{
    static const struct unit units[] = {
        { "ms", 1 },      { "", 1000 },      { "s", 1000 }, { "m", 60000 },
        { "h", 3600000 }, { "d", 86400000 }, { NULL, 0 },
    };

    return parse_scaled(text, units, "a duration such as 30s, 15m or 2h", milliseconds, error);
}

int
number_parse_period(const char *text, uint64_t *milliseconds, struct error *error)
{
    uint64_t period_ms = 0;

    if (number_parse_duration(text, &period_ms, error) < 0)
        return -1;
    if (period_ms == 0 || period_ms > NUMBER_MAX_PERIOD_MS)
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not from 1ms to 3650d", text);

    *milliseconds = period_ms;
    return 0;
}
