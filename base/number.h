/* Numbers as people write them. Each parser takes the whole text or fails, and never overflows. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Decimal digits alone, from `least` to `most`. */
int number_parse(const char *text, uint64_t least, uint64_t most, uint64_t *value, struct error *);

/* Kubernetes' notation for sizes: 1024, 512Mi, 1.5Gi, 8G. */
int number_parse_bytes(const char *text, uint64_t *bytes, struct error *);

/* Kubernetes' notation for processors: 2, 0.5, 500m. */
int number_parse_cpu(const char *text, uint64_t *millicores, struct error *);

/* 500ms, 30s, 15m, 1.5h, 7d. A bare number is seconds. */
int number_parse_duration(const char *text, uint64_t *milliseconds, struct error *);

/* The same from 1ms to 3650d, for what is added to a date. */
#define NUMBER_MAX_PERIOD_MS ((uint64_t)3650 * 24 * 3600 * 1000)
int number_parse_period(const char *text, uint64_t *milliseconds, struct error *);
