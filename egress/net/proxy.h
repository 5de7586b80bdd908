/* The operator's own proxies: HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
#pragma once

#include <stdbool.h>

#include "nacre/egress.pb-c.h"
#include "policy/host.h"

struct proxy {
    char host[HOST_SIZE];
    uint16_t port;
    const char *authorization; /* a header's value, or NULL */
    const char *problem;       /* why it cannot be used, or NULL */
};

/* Copies what it needs. */
void proxy_configure(const Egress__Operator *);

/* NULL if the host is to be dialled directly. `plain` is for HTTP without TLS. */
const struct proxy *proxy_for(const char *host, uint16_t port, bool plain);
