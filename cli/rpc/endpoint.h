/* Where a gateway listens, and a TCP connection to it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define ENDPOINT_MAX_HOST 253

struct endpoint {
    char host[ENDPOINT_MAX_HOST + 1]; /* an IPv6 address has no brackets here */
    uint16_t port;
    char authority[ENDPOINT_MAX_HOST + sizeof "[]:65535"];
};

/* Reads [https://]HOST[:PORT][/]. The port defaults to 443, as it does for OpenShell's clients. */
int endpoint_parse(const char *url, struct endpoint *, struct error *);

/* Tries each of the host's addresses, and returns a non-blocking socket. */
int endpoint_dial(const struct endpoint *, int64_t deadline_ms, struct error *);

/* Waits for poll events until a time on the steady clock. Returns -1 with errno if none came. */
int endpoint_await(int fd, short events, int64_t deadline_ms);
