/* What is left to this process, should a sandbox or a server ever take it over. */
#pragma once

#include "confine/confine.h"
#include "nacre/egress.pb-c.h"

/* confine_access, with what resolving and verifying need to read, and internet sockets. */
int confine_proxy(const Egress__Operator *, bool needs_landlock, struct error *);
