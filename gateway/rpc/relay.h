/*
 * Passing calls on to another gateway. Messages go both ways as the bytes that they came as, and
 * only as fast as the far end takes them. The other gateway is shown the caller's certificate, and
 * judges the call as if that caller had made it there.
 */
#pragma once

#include "gateway/rpc/rpc.h"

/* In PEM, and copied. `root` may be NULL for the system's. Others must be certified as `host`. */
void relay_set_certificates(const char *chain, const char *key, const char *root, const char *host);

/* Whether there is a connection to HOST:PORT with room for a call. If not, one is begun. */
bool relay_is_ready(const char *address);

/* Takes a call whose method has a locator, in place of its handler, and sees it through. */
void relay_call(struct rpc_call *, const char *address);
