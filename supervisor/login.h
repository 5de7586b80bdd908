/*
 * What a login shell would add to the environment, found once so that no command waits for one.
 *
 * Only /etc/profile is run, with what it calls. Landlock hides from it all that commands can write,
 * so nothing that they left before a stop can run at the next start.
 */
#pragma once

#include "supervisor/landlock.h"
#include "supervisor/sandbox.h"

/* Returns `plain` itself if there is no profile or no shell, or if the profile does not finish. */
struct strings login_environment(const struct sandbox *, const struct access *,
                                 const struct strings *plain, struct arena *);
