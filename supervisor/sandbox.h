/*
 * Turns a generic supervisor into one sandbox's: chooses the user and the folders, gives up every
 * privilege, starts the confined spawner, and works out the commands' environment.
 */
#pragma once

#include <sys/resource.h>

#include "base/arena.h"
#include "base/error.h"
#include "nacre/link.pb-c.h"

struct sandbox {
    const char *user;
    const char *workdir;
    const char *shell; /* NULL if the image has none */
    uint32_t landlock_abi;
    rlim_t max_tasks; /* the commands' RLIMIT_NPROC, or 0 to leave it */

    struct strings environment;       /* with what the image's login scripts set */
    struct strings plain_environment; /* without */
};

/*
 * Called once. The result lasts as long as the process, which must end after a failure.
 * `link_folder`, unless it is NULL, is kept from commands whatever the policy allows.
 */
const struct sandbox *sandbox_configure(const Link__Configure *, const char *link_folder,
                                        struct error *);
