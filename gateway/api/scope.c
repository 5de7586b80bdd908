#include "gateway/api/scope.h"

#include "base/text.h"

int
scope_workspaces(UNUSED struct rpc_call *call, const WorkspaceSelector *selector,
                 const char **workspace, struct error *error)
{
    if (selector != NULL &&
        selector->selection_case == WORKSPACE_SELECTOR__SELECTION_ALL_WORKSPACES) {
        *workspace = NULL;
        return 0;
    }

    if (selector != NULL && selector->selection_case == WORKSPACE_SELECTOR__SELECTION_WORKSPACE &&
        !text_equal(selector->workspace, DEFAULT_WORKSPACE))
        return error_set(error, ERROR_NOT_FOUND, "workspace \"%.256s\" not found",
                         selector->workspace);

    *workspace = DEFAULT_WORKSPACE;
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

struct sandbox *
scope_sandbox(struct rpc_call *call, const WorkspaceSelector *selector, const char *name,
              struct error *error)
{
    const char *workspace = scope_workspace(call, selector, error);

    if (workspace == NULL)
        return NULL;
    if (text_empty(name)) {
        error_invalid(error, "name", "a sandbox's name is required");
        return NULL;
    }

    /* An id comes first, so that no one can stand in for a sandbox by taking its id as a name. */
    struct sandbox *sandbox = sandbox_by_id(name);
    if (sandbox == NULL || (selector != NULL && !text_equal(sandbox->workspace, workspace)))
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
