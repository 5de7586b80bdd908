/* The two halves of CreateSandbox, for a fork, which has files to copy between them. */
#pragma once

#include "gateway/rpc/rpc.h"
#include "nacre/records.pb-c.h"

/* Whether the caller may have the sandbox, if it starts from `origin`. It changes nothing. */
int create_check(struct rpc_call *, const CreateSandboxRequest *, const SnapshotRecord *origin,
                 struct error *);

/* Checks again, creates the sandbox, and ends the call. `origin` may be NULL. */
void create_and_reply(struct rpc_call *, const CreateSandboxRequest *,
                      const SnapshotRecord *origin);
