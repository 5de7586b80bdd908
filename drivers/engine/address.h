/* Where an engine listens. An address holds no pointer, so it is copied by assignment. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"
#include "drivers/http.h"

struct engine_address {
    char shown[320];                                             /* unix:///run/docker.sock */
    char url[320];                                               /* to which a path is added */
    char socket[sizeof(((struct sockaddr_un *)NULL)->sun_path)]; /* or "" for TCP */

    /* Each may be "". */
    char authority[PATH_MAX];
    char certificate[PATH_MAX];
    char key[PATH_MAX];
    bool unverified;
};

/* How a TCP address is secured. */
struct engine_tls {
    const char *folder; /* with any of ca.pem, cert.pem and key.pem; or NULL for no TLS */
    bool unverified;
};

/*
 * Reads unix://PATH, tcp://HOST:PORT or HOST:PORT. A container shares a socket with the gateway,
 * so another host is refused. `origin` says in an error where the text came from.
 */
int engine_address_parse(struct engine_address *, const char *text, const char *origin,
                         struct engine_tls, struct error *);

/* The first of the sockets that exists, or else the first of all. */
int engine_address_choose(struct engine_address *, const char *const *sockets, size_t count,
                          struct error *);

/* $XDG_RUNTIME_DIR, or the usual one, with `name` behind it. */
const char *engine_runtime_path(struct arena *, const char *name);

/* Directs the request to `path` there. The request borrows from the address. */
void engine_address_route(const struct engine_address *, struct arena *, const char *path,
                          struct http_request *);
