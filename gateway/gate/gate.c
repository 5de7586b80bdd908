#include "gateway/gate/gate.h"

#include "gateway/access/allowance.h"
#include "gateway/access/bearer.h"
#include "gateway/access/clients.h"
#include "gateway/access/scope.h"
#include "gateway/audit/calls.h"
#include "gateway/gate/receipts.h"
#include "proto/field.h"

int
gate_open(const struct gateway_config *config, struct error *error)
{
    allowance_configure(config);
    bearer_open(&config->oidc);
    return workspaces_load(error) < 0 ? -1 : clients_load(error);
}

int
gate_admit(const struct certs_identity *identity, const struct rpc_method *method,
           struct rpc_caller *caller, struct arena *arena, struct error *error)
{
    enum role needed = method == NULL ? ROLE_USER : method->role;
    int result = identity == NULL ? bearer_identify(method, caller, arena, error)
                                  : clients_identify(identity, caller, error);

    if (result < 0 || allowance_take_call(caller, error) < 0)
        return -1;

    if (caller->role == ROLE_INVITED && needed != ROLE_INVITED)
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "a token can only enrol: run `openshell gateway join TOKEN`");
    if (needed == ROLE_ADMIN && caller->role != ROLE_ADMIN)
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "%s takes the admin role, and \"%s\" has the role user", method->name,
                         caller->name);
    return 0;
}

/* Only the request says which is meant, and it may do so by no more than a sandbox's id. */
static const char *
workspace_of(struct rpc_call *call, const ProtobufCMessage *request, struct error *error)
{
    WorkspaceSelector *const *selector = field_member_named(request, "workspace_scope");
    const char *const *named = field_member_named(request, "workspace");
    const char *const *sandbox = field_member_named(request, "sandbox");

    if (selector == NULL)
        return scope_named_workspace(call, named == NULL ? "" : *named, error);
    return scope_sandbox_workspace(call, *selector, sandbox == NULL ? "" : *sandbox, error);
}

static int
check_workspace_admin(struct rpc_call *call, const ProtobufCMessage *request, struct error *error)
{
    if (rpc_method(call)->role != ROLE_WORKSPACE_ADMIN || rpc_caller(call)->role == ROLE_ADMIN)
        return 0;

    const char *workspace = workspace_of(call, request, error);
    if (workspace == NULL)
        return -1;

    const char *name = rpc_caller(call)->name;
    if (member_get(workspace, name)->member->role == WORKSPACE_ROLE__WORKSPACE_ROLE_ADMIN)
        return 0;
    return error_set(error, ERROR_PERMISSION_DENIED,
                     "%s takes the admin role, of the gateway or in workspace \"%s\"; \"%s\" is a "
                     "user there",
                     rpc_method(call)->name, workspace, name);
}

void
gate_dispatch(struct rpc_call *call, const void *request)
{
    struct error error;

    if (audit_call(call, request, &error) < 0 || check_workspace_admin(call, request, &error) < 0)
        rpc_fail(call, &error);
    else
        receipts_dispatch(call, request);
}
