/* Whom sandboxes run as on the host. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The gateway's user, unless that is root: then an id that no user or group has. */
int owner_choose(uid_t *, gid_t *, struct error *);
