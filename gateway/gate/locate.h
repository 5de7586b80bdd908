/*
 * Which of several gateways is to serve a call: the last column of api/methods.c.
 *
 * A locator runs before the handler, on the gateway that was called and again on the one that it
 * names. It changes nothing. A request that is at fault is served here, and the handler says why.
 */
#pragma once

#include "gateway/rpc/rpc.h"

/*
 * The holder of the sandbox that the request names in `sandbox`, or else in `name`, along with
 * `workspace_scope` or `workspace`. A stream's first message may have those in `start` or `init`.
 */
rpc_locator locate_sandbox;

/* The same, but this gateway if the holder is dead and no other can take its place. */
rpc_locator locate_sandbox_or_mirror;

/* The gateway that gave out the request's `token`. */
rpc_locator locate_session;
