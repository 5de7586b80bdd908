/* Time, always in milliseconds. */
#pragma once

#include <stdint.h>

#define CLOCK_TEXT_SIZE 40

/* Since the epoch: for what is shown or stored. */
int64_t clock_wall_ms(void);

/* Since some fixed moment, and never set back: for deadlines. */
int64_t clock_steady_ms(void);

/* RFC 3339 in any zone, to the second. Returns -1 unless it is a time after 1970. */
int64_t clock_parse(const char *text);

/* RFC 3339 in UTC, such as 2026-01-31T09:30:00.250Z. */
void clock_format(int64_t wall_ms, char text[CLOCK_TEXT_SIZE]);
