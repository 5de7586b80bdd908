/* The flag --mount. */
#pragma once

#include "cli/context.h"

/* Adds the annotation. A HOST that exists here is sent as its real path, so it may be relative. */
int mount_read_flags(struct context *, CreateSandboxRequest *, struct error *);
