/* Which requests may go to a service, and what of them. Pure. */
#pragma once

#include "http/message.h"
#include "policy/host.h"

/* A service has two: the one that its caller asks for, and the one that its server listens at. */
struct site {
    bool is_secure;
    const char *authority;
};

/*
 * Gives the host that the request is for. One that a browser makes for a page of another origin is
 * PERMISSION_DENIED: being on loopback, or holding a certificate, would lend that page its rights.
 */
int request_check(const struct head *, bool is_secure, char host[HOST_SIZE], struct error *);

/* In the fields of that name, makes each URL on one site into the same on the other. */
void fields_move_urls(struct fields *, const char *name, struct site from, struct site to,
                      struct arena *);

/*
 * Takes out what authenticates a caller, here or at a proxy in front. With `passes_bearer` a bearer
 * token stays, and any other Authorization is an error.
 */
int request_strip(struct fields *, bool passes_bearer, struct arena *, struct error *);
