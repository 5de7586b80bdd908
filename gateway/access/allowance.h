/* How much one client may ask for: its calls in a window of time, and its sandboxes. */
#pragma once

#include "config/gateway.h"
#include "gateway/rpc/rpc.h"

/* The configuration stays valid. */
void allowance_configure(const struct gateway_config *);

/* Counts one call, or refuses it with RESOURCE_EXHAUSTED. */
int allowance_take_call(const struct rpc_caller *, struct error *);

/* How many sandboxes a caller may have, and besides them how many snapshots. 0 is any number. */
uint64_t allowance_quota(const struct rpc_caller *);

/* Refuses a caller that may have no more sandboxes. */
int allowance_check_sandboxes(const struct rpc_caller *, struct error *);
