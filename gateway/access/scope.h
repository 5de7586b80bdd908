/*
 * From the names in a request to the things that its caller may reach. Every handler starts here.
 * What lies in a workspace that the caller is no member of is NOT_FOUND, as if it were not there.
 */
#pragma once

#include "gateway/access/workspaces.h"
#include "gateway/provider/provider.h"
#include "gateway/rpc/rpc.h"
#include "gateway/sandbox/sandbox.h"

/* Whether the workspace exists and is open to the caller. The second says why not. */
bool scope_may_enter(const struct rpc_call *, const char *workspace);
int scope_check_workspace(struct rpc_call *, const char *workspace, struct error *);

/* The one workspace that the selector names; with no selector, the caller's default. */
const char *scope_workspace(struct rpc_call *, const WorkspaceSelector *, struct error *);

/* The same for the Inference service, whose requests hold a name, which may be empty. */
const char *scope_named_workspace(struct rpc_call *, const char *name, struct error *);

/* The same for a list, where *workspace is NULL for all of them. */
int scope_workspaces(struct rpc_call *, const WorkspaceSelector *, const char **workspace,
                     struct error *);

/* The workspace in which scope_sandbox looks for that name. */
const char *scope_sandbox_workspace(struct rpc_call *, const WorkspaceSelector *, const char *name,
                                    struct error *);

/* By name, or by the id that older clients send. */
struct sandbox *scope_sandbox(struct rpc_call *, const WorkspaceSelector *, const char *name,
                              struct error *);

/* The same, but FAILED_PRECONDITION unless its link can be used now. */
struct sandbox *scope_ready_sandbox(struct rpc_call *, const WorkspaceSelector *, const char *name,
                                    struct error *);

/* For a request with a `global` flag. If that is set, *sandbox is NULL and the caller an admin. */
int scope_sandbox_or_global(struct rpc_call *, const WorkspaceSelector *, const char *name,
                            bool global, struct sandbox **sandbox, struct error *);

struct provider *scope_provider(struct rpc_call *, const WorkspaceSelector *, const char *name,
                                struct error *);
