#include "base/clock.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t
read_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t
clock_wall_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

int64_t
clock_steady_ms(void)
{
    return read_ms(CLOCK_MONOTONIC);
}

void
clock_format(int64_t wall_ms, char text[CLOCK_TEXT_SIZE])
{
    uint64_t since_epoch = wall_ms < 0 ? 0 : (uint64_t)wall_ms;
    time_t seconds = (time_t)(since_epoch / 1000);
    struct tm parts = { 0 };

    gmtime_r(&seconds, &parts);
    size_t used = strftime(text, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(text + used, CLOCK_TEXT_SIZE - used, ".%03uZ", (unsigned)(since_epoch % 1000));
}

int64_t
clock_parse(const char *text)
{
    struct tm parts = { 0 }, zone = { 0 };
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);

    if (rest != NULL && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest != NULL)
        rest = strptime(rest, "%z", &zone);

    time_t seconds = timegm(&parts) - zone.tm_gmtoff;
    return rest == NULL || *rest != '\0' || seconds <= 0 ? -1 : (int64_t)seconds * 1000;
}
