/* Every RPC that the gateway serves, with the role that it needs. What is not here is refused. */
#include "gateway/api/api.h"
#include "nacre/doctor.pb-c.h"
#include "nacre/images.pb-c.h"
#include "nacre/policies.pb-c.h"
#include "proto/messages.h"

#define OPENSHELL (&open_shell__descriptor)
#define DOCTOR (&doctor__descriptor)
#define IMAGES (&images__descriptor)
#define INFERENCE (&inference__descriptor)
#define CLIENTS (&clients__descriptor)

const struct rpc_method api_methods[] = {
    { OPENSHELL, "Health", ROLE_USER, api_health },
    { OPENSHELL, "GetGatewayInfo", ROLE_USER, api_get_gateway_info },
    { OPENSHELL, "GetCurrentUser", ROLE_USER, api_get_current_user },
    { DOCTOR, "CheckHost", ROLE_USER, api_check_host },

    { IMAGES, "ListImages", ROLE_USER, api_list_images },
    { IMAGES, "PullImage", ROLE_ADMIN, api_pull_image },
    { IMAGES, "LoadImage", ROLE_ADMIN, api_load_image },
    { IMAGES, "BuildImage", ROLE_ADMIN, api_build_image },
    { IMAGES, "RemoveImage", ROLE_ADMIN, api_remove_image },

    { CLIENTS, "InviteClient", ROLE_ADMIN, api_invite_client },
    { CLIENTS, "ListClients", ROLE_ADMIN, api_list_clients },
    { CLIENTS, "RevokeClient", ROLE_ADMIN, api_revoke_client },
    { CLIENTS, "EnrolClient", ROLE_INVITED, api_enrol_client },
    { CLIENTS, "RenewClient", ROLE_USER, api_renew_client },

    { OPENSHELL, "CreateWorkspace", ROLE_ADMIN, api_create_workspace },
    { OPENSHELL, "GetWorkspace", ROLE_USER, api_get_workspace },
    { OPENSHELL, "ListWorkspaces", ROLE_USER, api_list_workspaces },
    { OPENSHELL, "DeleteWorkspace", ROLE_ADMIN, api_delete_workspace },
    { OPENSHELL, "AddWorkspaceMember", ROLE_WORKSPACE_ADMIN, api_add_workspace_member },
    { OPENSHELL, "RemoveWorkspaceMember", ROLE_WORKSPACE_ADMIN, api_remove_workspace_member },
    { OPENSHELL, "ListWorkspaceMembers", ROLE_USER, api_list_workspace_members },

    { OPENSHELL, "CreateSandbox", ROLE_USER, api_create_sandbox },
    { OPENSHELL, "GetSandbox", ROLE_USER, api_get_sandbox },
    { OPENSHELL, "ListSandboxes", ROLE_USER, api_list_sandboxes },
    { OPENSHELL, "StartSandbox", ROLE_USER, api_start_sandbox },
    { OPENSHELL, "StopSandbox", ROLE_USER, api_stop_sandbox },
    { OPENSHELL, "DeleteSandbox", ROLE_USER, api_delete_sandbox },
    { OPENSHELL, "WatchSandbox", ROLE_USER, api_watch_sandbox },
    { OPENSHELL, "GetSandboxLogs", ROLE_USER, api_get_sandbox_logs },

    /* With `global` set, these need ROLE_ADMIN. */
    { OPENSHELL, "UpdateConfig", ROLE_USER, api_update_config },
    { OPENSHELL, "GetSandboxPolicyStatus", ROLE_USER, api_get_sandbox_policy_status },
    { OPENSHELL, "ListSandboxPolicies", ROLE_USER, api_list_sandbox_policies },

    { OPENSHELL, "GetSandboxConfig", ROLE_USER, api_get_sandbox_config },
    { OPENSHELL, "GetGatewayConfig", ROLE_USER, api_get_gateway_config },
    { &policies__descriptor, "ExplainPolicy", ROLE_USER, api_explain_policy },

    { &files__descriptor, "Stat", ROLE_USER, api_stat_files },
    { &files__descriptor, "List", ROLE_USER, api_list_files },
    { &files__descriptor, "Read", ROLE_USER, api_read_files },
    { &files__descriptor, "ReadTree", ROLE_USER, api_read_tree },
    { &files__descriptor, "Write", ROLE_USER, api_write_files },
    { &files__descriptor, "Remove", ROLE_USER, api_remove_files },

    { OPENSHELL, "ExecSandbox", ROLE_USER, api_exec_sandbox },
    { OPENSHELL, "ExecSandboxInteractive", ROLE_USER, api_exec_sandbox_interactive },

    { OPENSHELL, "CreateSshSession", ROLE_USER, api_create_ssh_session },
    { OPENSHELL, "RevokeSshSession", ROLE_USER, api_revoke_ssh_session },
    { OPENSHELL, "ForwardTcp", ROLE_USER, api_forward_tcp },

    /* To set a provider's base URL, these need ROLE_ADMIN. */
    { OPENSHELL, "CreateProvider", ROLE_WORKSPACE_ADMIN, api_create_provider },
    { OPENSHELL, "UpdateProvider", ROLE_WORKSPACE_ADMIN, api_update_provider },
    { OPENSHELL, "DeleteProvider", ROLE_WORKSPACE_ADMIN, api_delete_provider },
    { OPENSHELL, "GetProvider", ROLE_USER, api_get_provider },
    { OPENSHELL, "ListProviders", ROLE_USER, api_list_providers },
    { OPENSHELL, "ListSandboxProviders", ROLE_USER, api_list_sandbox_providers },
    { OPENSHELL, "AttachSandboxProvider", ROLE_USER, api_attach_sandbox_provider },
    { OPENSHELL, "DetachSandboxProvider", ROLE_USER, api_detach_sandbox_provider },

    { INFERENCE, "SetInferenceRoute", ROLE_WORKSPACE_ADMIN, api_set_inference_route },
    { INFERENCE, "SetClusterInference", ROLE_WORKSPACE_ADMIN, api_set_inference_route },
    { INFERENCE, "DeleteInferenceRoute", ROLE_WORKSPACE_ADMIN, api_delete_inference_route },
    { INFERENCE, "GetInferenceRoute", ROLE_USER, api_get_inference_route },
    { INFERENCE, "GetClusterInference", ROLE_USER, api_get_inference_route },
};

const size_t api_n_methods = COUNT(api_methods);
