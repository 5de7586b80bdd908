/*
 * Reading one repository of an OCI registry, logged in as drivers/image/credentials.h says.
 *
 * A registry speaks HTTPS, or on loopback plain HTTP too. Credentials go only to it and to the
 * token service that it names itself, never to where a redirect leads. It belongs to one thread.
 */
#pragma once

#include "drivers/driver.h"
#include "drivers/http.h"
#include "drivers/image/reference.h"

struct registry {
    struct reference reference;
    struct driver_job *job;
    struct http *http;
    struct http_tls tls;

    const char *scheme;        /* NULL until it has answered */
    const char *authorization; /* the header, or NULL */
    bool has_login;
};

#define cleanup_registry CLEANUP(registry_close)

/* Connects to nothing yet. */
int registry_open(struct registry *, struct driver_job *, const char *name, struct error *);
void registry_close(struct registry *); /* takes a zeroed one */

/* Passes what is at a path such as "manifests/latest" to `receive`, in pieces. */
int registry_get(struct registry *, const char *path,
                 int (*receive)(void *context, struct slice piece, struct error *), void *context,
                 struct error *);
