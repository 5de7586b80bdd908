/* The gateway's RPCs. methods.c has the table; each handler validates, acts and replies. */
#pragma once

#include "gateway/rpc/rpc.h"

extern const struct rpc_method api_methods[];
extern const size_t api_n_methods;

/* gateway.c */
rpc_handler api_health;
rpc_handler api_get_gateway_info;
rpc_handler api_check_host;

/* audit.c, audit_verify.c */
rpc_handler api_read_audit;
rpc_handler api_verify_audit;

/* images.c */
rpc_handler api_list_images;
rpc_handler api_pull_image;
rpc_handler api_load_image;
rpc_handler api_build_image;
rpc_handler api_remove_image;

/* staging.c */
rpc_handler api_begin_rootfs_tar_staging;

/* sandbox_create.c, sandbox_update.c, sandboxes.c */
rpc_handler api_create_sandbox;
rpc_handler api_update_sandbox;
rpc_handler api_get_sandbox;
rpc_handler api_list_sandboxes;
rpc_handler api_start_sandbox;
rpc_handler api_stop_sandbox;
rpc_handler api_suspend_sandbox;
rpc_handler api_resume_sandbox;
rpc_handler api_delete_sandbox;

/* leases.c */
rpc_handler api_renew_sandbox;

/* snapshots.c, sandbox_fork.c */
rpc_handler api_create_snapshot;
rpc_handler api_list_snapshots;
rpc_handler api_delete_snapshot;
rpc_handler api_fork_sandbox;
rpc_locator locate_snapshot; /* these two find the gateway that has a snapshot's files */
rpc_locator locate_origin;

/* config.c, config_update.c */
rpc_handler api_get_sandbox_config;
rpc_handler api_get_gateway_config;
rpc_handler api_get_sandbox_policy_status;
rpc_handler api_list_sandbox_policies;
rpc_handler api_update_config;

/* drafts.c, draft_decisions.c */
rpc_handler api_get_draft_policy;
rpc_handler api_get_draft_history;
rpc_handler api_decide_drafts;

/* files.c */
rpc_handler api_stat_files;
rpc_handler api_list_files;
rpc_handler api_read_files;
rpc_handler api_read_tree;
rpc_handler api_write_files;
rpc_handler api_remove_files;

/* explain.c */
rpc_handler api_explain_policy;

/* templates.c */
rpc_handler api_create_sandbox_template;
rpc_handler api_get_sandbox_template;
rpc_handler api_list_sandbox_templates;
rpc_handler api_delete_sandbox_template;

/* watch.c */
rpc_handler api_watch_sandbox;
rpc_handler api_get_sandbox_logs;

/* exec.c */
rpc_handler api_exec_sandbox;
rpc_handler api_exec_sandbox_interactive;

/* approvals.c */
rpc_handler api_list_approvals;
rpc_handler api_watch_approvals;
rpc_handler api_decide_approval;

/* ssh_sessions.c, forward.c */
rpc_handler api_create_ssh_session;
rpc_handler api_revoke_ssh_session;
rpc_handler api_forward_tcp;

/* services.c */
rpc_handler api_expose_service;
rpc_handler api_get_service;
rpc_handler api_list_services;
rpc_handler api_delete_service;

/* providers.c, sandbox_providers.c */
rpc_handler api_create_provider;
rpc_handler api_get_provider;
rpc_handler api_list_providers;
rpc_handler api_update_provider;
rpc_handler api_delete_provider;
rpc_handler api_list_sandbox_providers;
rpc_handler api_attach_sandbox_provider;
rpc_handler api_detach_sandbox_provider;
rpc_handler api_get_sandbox_provider_status;

/* provider_profiles.c, provider_refresh.c, provider_credentials.c */
rpc_handler api_list_provider_profiles;
rpc_handler api_get_provider_profile;
rpc_handler api_lint_provider_profiles;
rpc_handler api_import_provider_profiles;
rpc_handler api_update_provider_profiles;
rpc_handler api_delete_provider_profile;
rpc_handler api_get_provider_refresh_status;
rpc_handler api_configure_provider_refresh;
rpc_handler api_rotate_provider_credential;
rpc_handler api_delete_provider_refresh;
rpc_handler api_get_provider_credentials;
void api_allow_credential_export(bool);

/* inference.c */
rpc_handler api_set_inference_route;
rpc_handler api_get_inference_route;
rpc_handler api_delete_inference_route;
/* enrolment.c, clients.c */
rpc_handler api_invite_client;
rpc_handler api_enrol_client;
rpc_handler api_renew_client;
rpc_handler api_list_clients;
rpc_handler api_revoke_client;
rpc_handler api_get_current_user;

/* workspaces.c, members.c */
rpc_handler api_create_workspace;
rpc_handler api_get_workspace;
rpc_handler api_list_workspaces;
rpc_handler api_delete_workspace;
rpc_handler api_add_workspace_member;
rpc_handler api_remove_workspace_member;
rpc_handler api_list_workspace_members;
