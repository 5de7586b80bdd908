/* Finding the sandbox's user in the image, and becoming that user. */
#pragma once

#include "nacre/link.pb-c.h"
#include "supervisor/account.h"

/* Adds the user and the group to an image that lacks them, where its /etc can be written. */
int identity_choose(const Link__Configure *, struct arena *, struct account *, struct error *);

/*
 * For good: no capability is left, none can be gained by exec, and the process's memory and
 * descriptors are closed to others of the same user. There must be no other thread yet.
 */
int identity_assume(const struct account *, struct error *);
