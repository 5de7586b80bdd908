#include "gateway/access/scope.h"

#include "base/text.h"
#include "gateway/access/clients.h"

#define MAX_NAMES_SHOWN 8

bool
scope_may_enter(const struct rpc_call *call, const char *workspace)
{
    const struct rpc_caller *caller = rpc_caller(call);

    if (caller->role == ROLE_ADMIN)
        return workspace_get(workspace) != NULL;
    return member_get(workspace, caller->name) != NULL;
}

int
scope_check_workspace(struct rpc_call *call, const char *workspace, struct error *error)
{
    struct arena *arena = rpc_arena(call);

    if (scope_may_enter(call, workspace)) {
        rpc_set_workspace(call, workspace);
        return 0;
    }
    if (rpc_caller(call)->role == ROLE_ADMIN)
        return error_set(error, ERROR_NOT_FOUND, "workspace \"%.256s\" not found", workspace);

    struct strings own = member_workspaces(rpc_caller(call)->name, arena);
    return error_set(
        error, ERROR_NOT_FOUND, "workspace \"%.256s\" not found; yours are: %s", workspace,
        own.count == 0 ? "none"
                       : text_join(arena, own.items, MIN(own.count, MAX_NAMES_SHOWN), ", "));
}

/* The oldest clients cannot name a workspace, yet may have been invited to another. */
static const char *
implied_workspace(struct rpc_call *call)
{
    const ClientRecord *client = client_get(rpc_caller(call)->name);

    if (client == NULL || scope_may_enter(call, DEFAULT_WORKSPACE))
        return DEFAULT_WORKSPACE;
    return arena_strdup(rpc_arena(call), client->workspace);
}

static bool
is_silent(const WorkspaceSelector *selector)
{
    return selector == NULL || selector->selection_case == WORKSPACE_SELECTOR__SELECTION__NOT_SET;
}

int
scope_workspaces(struct rpc_call *call, const WorkspaceSelector *selector, const char **workspace,
                 struct error *error)
{
    if (is_silent(selector) ||
        selector->selection_case == WORKSPACE_SELECTOR__SELECTION_WORKSPACE) {
        const char *name = is_silent(selector) ? implied_workspace(call) : selector->workspace;

        if (scope_check_workspace(call, name, error) < 0)
            return -1;
        *workspace = name;
        return 0;
    }

    if (rpc_caller(call)->role != ROLE_ADMIN)
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "looking across all workspaces takes the admin role");
    *workspace = NULL;
    return 0;
}

const char *
scope_workspace(struct rpc_call *call, const WorkspaceSelector *selector, struct error *error)
{
    const char *workspace = NULL;

    if (scope_workspaces(call, selector, &workspace, error) == 0 && workspace == NULL)
        error_invalid(error, "workspace_scope", "this call needs one workspace, not all");
    return workspace;
}

const char *
scope_named_workspace(struct rpc_call *call, const char *name, struct error *error)
{
    const char *workspace = text_empty(name) ? implied_workspace(call) : name;

    return scope_check_workspace(call, workspace, error) < 0 ? NULL : workspace;
}

const char *
scope_sandbox_workspace(struct rpc_call *call, const WorkspaceSelector *selector, const char *name,
                        struct error *error)
{
    const struct sandbox *sandbox = sandbox_by_id(name);

    /* Older clients send an id without its workspace. */
    if (sandbox == NULL || !is_silent(selector) || !scope_may_enter(call, sandbox->workspace))
        return scope_workspace(call, selector, error);

    rpc_set_workspace(call, sandbox->workspace);
    return sandbox->workspace;
}

struct sandbox *
scope_sandbox(struct rpc_call *call, const WorkspaceSelector *selector, const char *name,
              struct error *error)
{
    /* An id comes first, so that no one can stand in for a sandbox by taking its id as a name. */
    struct sandbox *sandbox = sandbox_by_id(name);
    const char *workspace = scope_sandbox_workspace(call, selector, name, error);

    if (workspace == NULL)
        return NULL;
    if (text_empty(name)) {
        error_invalid(error, "name", "a sandbox's name is required");
        return NULL;
    }

    if (sandbox == NULL || !text_equal(sandbox->workspace, workspace))
        sandbox = sandbox_by_name(workspace, name);
    if (sandbox == NULL)
        error_set(error, ERROR_NOT_FOUND, "sandbox \"%.256s\" not found", name);
    return sandbox;
}

struct sandbox *
scope_ready_sandbox(struct rpc_call *call, const WorkspaceSelector *selector, const char *name,
                    struct error *error)
{
    struct sandbox *sandbox = scope_sandbox(call, selector, name, error);

    if (sandbox == NULL || sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_READY)
        return sandbox;

    bool failed = sandbox->failure.code != ERROR_NONE;
    error_set(error, ERROR_FAILED_PRECONDITION,
              "sandbox \"%s\" is not ready: it is in phase %s%s%s", sandbox->name,
              sandbox_phase_name(sandbox->phase), failed ? ": " : "",
              failed ? sandbox->failure.message : "");
    return NULL;
}

int
scope_sandbox_or_global(struct rpc_call *call, const WorkspaceSelector *selector, const char *name,
                        bool global, struct sandbox **sandbox, struct error *error)
{
    if (global && rpc_caller(call)->role < ROLE_ADMIN)
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "the global policy and global settings need the role admin");

    *sandbox = global ? NULL : scope_sandbox(call, selector, name, error);
    return global || *sandbox != NULL ? 0 : -1;
}

struct provider *
scope_provider(struct rpc_call *call, const WorkspaceSelector *selector, const char *name,
               struct error *error)
{
    const char *workspace = scope_workspace(call, selector, error);

    if (workspace == NULL)
        return NULL;

    struct provider *provider = provider_find(workspace, name);
    if (text_empty(name))
        error_invalid(error, "name", "a provider's name is required");
    else if (provider == NULL)
        error_set(error, ERROR_NOT_FOUND, "provider \"%.256s\" not found", name);
    return provider;
}
