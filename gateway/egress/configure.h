/* What a sandbox's traffic is judged by, gathered from the gateway's state. */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "nacre/egress.pb-c.h"

/*
 * The policy, credentials and route that hold now; the caller adds what concerns the process. It
 * points into the gateway's state: send it before the loop's next turn. On failure the sandbox has
 * no network. Whoever changes what this reads calls egress_refresh.
 */
Egress__Configure *egress_configure(struct sandbox *, struct arena *, struct error *);
