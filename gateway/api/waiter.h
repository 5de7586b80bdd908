/*
 * A call that answers when a sandbox has got somewhere. The SDKs sleep for a second whenever they
 * find a sandbox on its way, so waiting here is what makes them quick.
 *
 * A waiter outlasts a caller that has gone: what was asked goes on, and its receipt must say so.
 */
#pragma once

#include "gateway/rpc/rpc.h"
#include "gateway/sandbox/sandbox.h"

/*
 * Looks at each piece of news, and returns true if it has ended the call, as it must for
 * SANDBOX_GONE. Once the time is up it is also shown SANDBOX_SLOW, and `slow` stays true.
 */
typedef bool waiter_judge(struct rpc_call *, struct sandbox *, enum sandbox_news, bool slow);

void waiter_start(struct rpc_call *, struct sandbox *, uint64_t patience_ms, waiter_judge *);

/* Ends the call with a SandboxResponse. */
void reply_with_sandbox(struct rpc_call *, Sandbox *);
