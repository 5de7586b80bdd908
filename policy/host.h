/* Hosts in the one spelling that is judged, resolved and logged. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define HOST_SIZE 254

/*
 * A name comes out in lower case without its trailing dot, and an address, which may have had
 * brackets, as address_format writes it. Refuses NUL and all else that a DNS name cannot hold, and
 * numbers that only some resolvers take for an address: 0x7f.1, 2130706433, 010.0.0.1.
 */
int host_normalize(const char *text, size_t length, char host[HOST_SIZE], struct error *);

/* HOST[:PORT], as in CONNECT, a Host header or a URL. A `default_port` of 0 requires the port. */
int host_parse_authority(const char *text, size_t length, uint16_t default_port,
                         char host[HOST_SIZE], uint16_t *port, struct error *);

/* Like host_normalize, for an endpoint's host, which may have wildcards. */
int host_normalize_pattern(const char *text, char pattern[HOST_SIZE], struct error *);
