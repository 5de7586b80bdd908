/* What is left to this process, should a sandbox or a server ever take it over. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "nacre/egress.pb-c.h"

/* Before any secret arrives: no core file, no debugger, no privilege, and bounded memory. */
int confine_memory(struct error *);

/*
 * Before any thread starts. Afterwards it can read only what resolving and verifying need, write no
 * file, start no program, touch no other process, and open only internet sockets.
 */
int confine_access(const Egress__Operator *, bool needs_landlock, struct error *);
