/* A service's host name: WORKSPACE--SANDBOX.DOMAIN, or WORKSPACE--SANDBOX--NAME.DOMAIN. Pure. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct service_address {
    const char *workspace;
    const char *sandbox;
    const char *name; /* "" for the unnamed service */
};

/* Refuses names that make no DNS label, or one that could be read in two ways. */
int service_address_check(const struct service_address *, struct error *);

char *service_address_format(const struct service_address *, const char *domain, struct arena *);

/* False unless the host, which is in lower case, is such a name under one of the domains. */
bool service_address_parse(const char *host, const struct strings *domains,
                           struct service_address *, struct arena *);
