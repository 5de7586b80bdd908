/* What HTTP clients need to be told: where the proxy is, and that its authority is trusted. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct trust_files {
    const char *authority; /* the sandbox's own alone */
    const char *bundle;    /* the image's roots, then that */
};

/*
 * Writes them in /etc, or in /dev/shm if that is read-only. They must be there before any command,
 * since clients read them before they connect. `image_roots` is the image's SSL_CERT_FILE, or NULL.
 */
int clients_write_trust(const char *authority, const char *image_roots, struct arena *,
                        struct trust_files *, struct error *);

/* The variables, as NAME=VALUE. */
struct strings clients_environment(const struct trust_files *, struct arena *);
