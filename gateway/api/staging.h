/*
 * Root file systems that callers on the gateway's host put in a driver's staging folder. A token
 * stands for one such file until a create uses it. Tokens are not stored, and files do not linger.
 */
#pragma once

#include "gateway/rpc/rpc.h"
#include "proto/messages.h"

/* After the drivers are open. Sees to the removal of files that an earlier gateway left. */
int staging_open(struct error *);

/*
 * Returns the request as it is, or if its driver_config has a token, a copy that names the staged
 * image instead. That uses the token up, unless the request is at fault: then it returns NULL.
 */
const CreateSandboxRequest *staging_redeem(struct rpc_call *, const CreateSandboxRequest *,
                                           struct error *);
