/*
 * Every RPC that the gateway serves, with the role that it needs and, if not any will do, which of
 * several gateways serves it. What is not here is refused.
 *
 * Each is put in the audit log, unless its name says that it only reads: see audit/calls.h.
 */
#include "gateway/api/api.h"
#include "gateway/gate/locate.h"
#include "nacre/approvals.pb-c.h"
#include "nacre/audit.pb-c.h"
#include "nacre/doctor.pb-c.h"
#include "nacre/images.pb-c.h"
#include "nacre/leases.pb-c.h"
#include "nacre/policies.pb-c.h"
#include "proto/messages.h"

#define OPENSHELL (&open_shell__descriptor)
#define DOCTOR (&doctor__descriptor)
#define IMAGES (&images__descriptor)
#define INFERENCE (&inference__descriptor)
#define SNAPSHOTS (&snapshots__descriptor)
#define CLIENTS (&clients__descriptor)

const struct rpc_method api_methods[] = {
    { OPENSHELL, "Health", ROLE_USER, api_health, NULL },
    { OPENSHELL, "GetGatewayInfo", ROLE_USER, api_get_gateway_info, NULL },
    { OPENSHELL, "GetCurrentUser", ROLE_USER, api_get_current_user, NULL },
    { DOCTOR, "CheckHost", ROLE_USER, api_check_host, NULL },

    { &audit__descriptor, "ReadAudit", ROLE_ADMIN, api_read_audit, NULL },
    { &audit__descriptor, "VerifyAudit", ROLE_ADMIN, api_verify_audit, NULL },

    { IMAGES, "ListImages", ROLE_USER, api_list_images, NULL },
    { IMAGES, "PullImage", ROLE_ADMIN, api_pull_image, NULL },
    { IMAGES, "LoadImage", ROLE_ADMIN, api_load_image, NULL },
    { IMAGES, "BuildImage", ROLE_ADMIN, api_build_image, NULL },
    { IMAGES, "RemoveImage", ROLE_ADMIN, api_remove_image, NULL },

    { CLIENTS, "InviteClient", ROLE_ADMIN, api_invite_client, NULL },
    { CLIENTS, "ListClients", ROLE_ADMIN, api_list_clients, NULL },
    { CLIENTS, "RevokeClient", ROLE_ADMIN, api_revoke_client, NULL },
    { CLIENTS, "EnrolClient", ROLE_INVITED, api_enrol_client, NULL },
    { CLIENTS, "RenewClient", ROLE_USER, api_renew_client, NULL },

    { OPENSHELL, "CreateWorkspace", ROLE_ADMIN, api_create_workspace, NULL },
    { OPENSHELL, "GetWorkspace", ROLE_USER, api_get_workspace, NULL },
    { OPENSHELL, "ListWorkspaces", ROLE_USER, api_list_workspaces, NULL },
    { OPENSHELL, "DeleteWorkspace", ROLE_ADMIN, api_delete_workspace, NULL },
    { OPENSHELL, "AddWorkspaceMember", ROLE_WORKSPACE_ADMIN, api_add_workspace_member, NULL },
    { OPENSHELL, "RemoveWorkspaceMember", ROLE_WORKSPACE_ADMIN, api_remove_workspace_member, NULL },
    { OPENSHELL, "ListWorkspaceMembers", ROLE_USER, api_list_workspace_members, NULL },

    { OPENSHELL, "CreateSandbox", ROLE_USER, api_create_sandbox, locate_origin },
    { OPENSHELL, "BeginRootfsTarStaging", ROLE_USER, api_begin_rootfs_tar_staging, NULL },
    { OPENSHELL, "GetSandbox", ROLE_USER, api_get_sandbox, locate_sandbox_or_mirror },
    { OPENSHELL, "ListSandboxes", ROLE_USER, api_list_sandboxes, NULL },
    { OPENSHELL, "StartSandbox", ROLE_USER, api_start_sandbox, locate_sandbox },
    { OPENSHELL, "StopSandbox", ROLE_USER, api_stop_sandbox, locate_sandbox },
    { OPENSHELL, "SuspendSandbox", ROLE_USER, api_suspend_sandbox, locate_sandbox },
    { OPENSHELL, "ResumeSandbox", ROLE_USER, api_resume_sandbox, locate_sandbox },
    { OPENSHELL, "DeleteSandbox", ROLE_USER, api_delete_sandbox, locate_sandbox_or_mirror },
    { OPENSHELL, "WatchSandbox", ROLE_USER, api_watch_sandbox, locate_sandbox },
    { OPENSHELL, "GetSandboxLogs", ROLE_USER, api_get_sandbox_logs, locate_sandbox },
    { &sandbox_updates__descriptor, "UpdateSandbox", ROLE_USER, api_update_sandbox,
      locate_sandbox },
    { &leases__descriptor, "RenewSandbox", ROLE_USER, api_renew_sandbox, locate_sandbox },

    { OPENSHELL, "CreateSandboxTemplate", ROLE_WORKSPACE_ADMIN, api_create_sandbox_template, NULL },
    { OPENSHELL, "DeleteSandboxTemplate", ROLE_WORKSPACE_ADMIN, api_delete_sandbox_template, NULL },
    { OPENSHELL, "GetSandboxTemplate", ROLE_USER, api_get_sandbox_template, NULL },
    { OPENSHELL, "ListSandboxTemplates", ROLE_USER, api_list_sandbox_templates, NULL },

    { SNAPSHOTS, "CreateSnapshot", ROLE_USER, api_create_snapshot, locate_sandbox },
    { SNAPSHOTS, "ListSnapshots", ROLE_USER, api_list_snapshots, NULL },
    { SNAPSHOTS, "DeleteSnapshot", ROLE_USER, api_delete_snapshot, locate_snapshot },
    { SNAPSHOTS, "ForkSandbox", ROLE_USER, api_fork_sandbox, locate_sandbox },

    /* With `global` set, these need ROLE_ADMIN. */
    { OPENSHELL, "UpdateConfig", ROLE_USER, api_update_config, locate_sandbox },
    { OPENSHELL, "GetSandboxPolicyStatus", ROLE_USER, api_get_sandbox_policy_status,
      locate_sandbox },
    { OPENSHELL, "ListSandboxPolicies", ROLE_USER, api_list_sandbox_policies, locate_sandbox },

    { OPENSHELL, "GetSandboxConfig", ROLE_USER, api_get_sandbox_config, locate_sandbox },
    { OPENSHELL, "GetGatewayConfig", ROLE_USER, api_get_gateway_config, NULL },
    { &policies__descriptor, "ExplainPolicy", ROLE_USER, api_explain_policy, locate_sandbox },

    { OPENSHELL, "GetDraftPolicy", ROLE_USER, api_get_draft_policy, locate_sandbox },
    { OPENSHELL, "GetDraftHistory", ROLE_USER, api_get_draft_history, locate_sandbox },
    { OPENSHELL, "ApproveDraftChunk", ROLE_WORKSPACE_ADMIN, api_decide_drafts, locate_sandbox },
    { OPENSHELL, "ApproveAllDraftChunks", ROLE_WORKSPACE_ADMIN, api_decide_drafts, locate_sandbox },
    { OPENSHELL, "RejectDraftChunk", ROLE_WORKSPACE_ADMIN, api_decide_drafts, locate_sandbox },
    { OPENSHELL, "EditDraftChunk", ROLE_WORKSPACE_ADMIN, api_decide_drafts, locate_sandbox },
    { OPENSHELL, "UndoDraftChunk", ROLE_WORKSPACE_ADMIN, api_decide_drafts, locate_sandbox },
    { OPENSHELL, "ClearDraftChunks", ROLE_WORKSPACE_ADMIN, api_decide_drafts, locate_sandbox },

    { &files__descriptor, "Stat", ROLE_USER, api_stat_files, locate_sandbox },
    { &files__descriptor, "List", ROLE_USER, api_list_files, locate_sandbox },
    { &files__descriptor, "Read", ROLE_USER, api_read_files, locate_sandbox },
    { &files__descriptor, "ReadTree", ROLE_USER, api_read_tree, locate_sandbox },
    { &files__descriptor, "Write", ROLE_USER, api_write_files, locate_sandbox },
    { &files__descriptor, "Remove", ROLE_USER, api_remove_files, locate_sandbox },

    { OPENSHELL, "ExecSandbox", ROLE_USER, api_exec_sandbox, locate_sandbox },
    { OPENSHELL, "ExecSandboxInteractive", ROLE_USER, api_exec_sandbox_interactive,
      locate_sandbox },

    { &approvals__descriptor, "ListApprovals", ROLE_ADMIN, api_list_approvals, NULL },
    { &approvals__descriptor, "WatchApprovals", ROLE_ADMIN, api_watch_approvals, NULL },
    { &approvals__descriptor, "DecideApproval", ROLE_ADMIN, api_decide_approval, NULL },

    { OPENSHELL, "CreateSshSession", ROLE_USER, api_create_ssh_session, locate_sandbox },
    { OPENSHELL, "RevokeSshSession", ROLE_USER, api_revoke_ssh_session, locate_session },
    { OPENSHELL, "ForwardTcp", ROLE_USER, api_forward_tcp, locate_sandbox },

    { OPENSHELL, "ExposeService", ROLE_USER, api_expose_service, NULL },
    { OPENSHELL, "GetService", ROLE_USER, api_get_service, NULL },
    { OPENSHELL, "ListServices", ROLE_USER, api_list_services, NULL },
    { OPENSHELL, "DeleteService", ROLE_USER, api_delete_service, NULL },

    /* To set a provider's base URL, these need ROLE_ADMIN. */
    { OPENSHELL, "CreateProvider", ROLE_WORKSPACE_ADMIN, api_create_provider, NULL },
    { OPENSHELL, "UpdateProvider", ROLE_WORKSPACE_ADMIN, api_update_provider, NULL },
    { OPENSHELL, "DeleteProvider", ROLE_WORKSPACE_ADMIN, api_delete_provider, NULL },
    { OPENSHELL, "GetProvider", ROLE_USER, api_get_provider, NULL },
    { OPENSHELL, "ListProviders", ROLE_USER, api_list_providers, NULL },
    { OPENSHELL, "ListSandboxProviders", ROLE_USER, api_list_sandbox_providers, NULL },
    { OPENSHELL, "AttachSandboxProvider", ROLE_USER, api_attach_sandbox_provider, locate_sandbox },
    { OPENSHELL, "DetachSandboxProvider", ROLE_USER, api_detach_sandbox_provider, locate_sandbox },

    /* To change shared profiles, or to set a token URL, these need ROLE_ADMIN. */
    { OPENSHELL, "ListProviderProfiles", ROLE_USER, api_list_provider_profiles, NULL },
    { OPENSHELL, "GetProviderProfile", ROLE_USER, api_get_provider_profile, NULL },
    { OPENSHELL, "LintProviderProfiles", ROLE_USER, api_lint_provider_profiles, NULL },
    { OPENSHELL, "ImportProviderProfiles", ROLE_WORKSPACE_ADMIN, api_import_provider_profiles,
      NULL },
    { OPENSHELL, "UpdateProviderProfiles", ROLE_WORKSPACE_ADMIN, api_update_provider_profiles,
      NULL },
    { OPENSHELL, "DeleteProviderProfile", ROLE_WORKSPACE_ADMIN, api_delete_provider_profile, NULL },

    { OPENSHELL, "GetProviderRefreshStatus", ROLE_USER, api_get_provider_refresh_status, NULL },
    { OPENSHELL, "ConfigureProviderRefresh", ROLE_WORKSPACE_ADMIN, api_configure_provider_refresh,
      NULL },
    { OPENSHELL, "RotateProviderCredential", ROLE_WORKSPACE_ADMIN, api_rotate_provider_credential,
      NULL },
    { OPENSHELL, "DeleteProviderRefresh", ROLE_WORKSPACE_ADMIN, api_delete_provider_refresh, NULL },
    { OPENSHELL, "GetProviderCredentials", ROLE_ADMIN, api_get_provider_credentials, NULL },
    { OPENSHELL, "GetSandboxProviderStatus", ROLE_USER, api_get_sandbox_provider_status,
      locate_sandbox },

    { INFERENCE, "SetInferenceRoute", ROLE_WORKSPACE_ADMIN, api_set_inference_route, NULL },
    { INFERENCE, "SetClusterInference", ROLE_WORKSPACE_ADMIN, api_set_inference_route, NULL },
    { INFERENCE, "DeleteInferenceRoute", ROLE_WORKSPACE_ADMIN, api_delete_inference_route, NULL },
    { INFERENCE, "GetInferenceRoute", ROLE_USER, api_get_inference_route, NULL },
    { INFERENCE, "GetClusterInference", ROLE_USER, api_get_inference_route, NULL },
};

const size_t api_n_methods = COUNT(api_methods);
