#include "config/import/keys.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"
#include "config/lacking.h"

#define PER_CLIENT "the limit is for each client, and not for all together"
#define ONE_NAMESPACE "all pods go in one namespace, whatever their workspace"
#define OWN_SIZE "a sandbox asks for its own, with --cpu, --memory and --disk"
#define OWN_USER "a sandbox's user comes from its policy or its image"
#define PROXY_LOGIN "give the proxy's user and password in the gateway's HTTPS_PROXY"
#define ONE_CERTIFICATE "the gateway has one certificate for all of its names"

/* The first row that fits is taken. */
static const struct import_key keys[] = {
    /* clang-format off */
    { .path = "version" },
    { .path = "gateway.compute_driver" },
    { .path = "gateway.compute_drivers" },

    { "gateway.name", "name",
      .remark = "it is also the name under which the gateway registers for this user's clients" },
    { "gateway.bind_address", "port", .form = IMPORT_LISTENER },
    { "gateway.health_bind_address", "health_port", .form = IMPORT_SIDE_LISTENER },
    { "gateway.metrics_bind_address", "metrics_port", .form = IMPORT_SIDE_LISTENER },
    { "gateway.log_level", .setting = "log_level" },
    { "gateway.server_sans", .setting = "server_san" },
    { "gateway.grpc_rate_limit_requests", "grpc_rate_limit_requests", .remark = PER_CLIENT },
    { "gateway.grpc_rate_limit_window_seconds", .setting = "grpc_rate_limit_window_seconds" },
    { "gateway.enable_loopback_service_http", .setting = "enable_loopback_service_http" },

    { "gateway.oidc.issuer", "oidc_issuer",
      .remark = "tokens are taken on oidc_port, and their subjects get the prefix oidc:" },
    { "gateway.oidc.audience", .setting = "oidc_audience" },
    { "gateway.oidc.jwks_ttl_secs", .setting = "oidc_jwks_ttl" },
    { "gateway.oidc.roles_claim", .setting = "oidc_roles_claim" },
    { "gateway.oidc.admin_role", .setting = "oidc_admin_role" },
    { "gateway.oidc.user_role", .setting = "oidc_user_role" },
    { "gateway.oidc.scopes_claim", .setting = "oidc_scopes_claim" },

    { "gateway.tls.cert_path", "tls_cert", .form = IMPORT_PATH },
    { "gateway.tls.key_path", "tls_key", .form = IMPORT_PATH },
    { "gateway.tls.client_ca_path", "tls_client_ca", IMPORT_PATH,
      .remark = "this CA's clients are users, unless their certificates have OU=admin" },

    { "gateway.default_image", .setting = "sandbox_image" },
    { "gateway.sandbox_namespace", "sandbox_namespace", .driver = "kubernetes" },
    { "gateway.enable_user_namespaces", "pod_user_namespace", IMPORT_ALWAYS_NEVER,
      .driver = "kubernetes" },

    { "drivers.*.default_image", .setting = "sandbox_image" },
    { "drivers.*.image_pull_policy", .setting = "image_pull_policy" },
    { "drivers.*.sandbox_pids_limit", .setting = "sandbox_max_processes" },
    { "drivers.kubernetes.namespace", .setting = "sandbox_namespace" },
    { "drivers.kubernetes.image_pull_secrets", .setting = "pod_pull_secrets" },
    { "drivers.kubernetes.default_runtime_class_name", .setting = "pod_runtime_class" },
    { "drivers.kubernetes.workspace_default_storage_size", .setting = "pod_volume_size" },
    { "drivers.kubernetes.workspace_storage_class", .setting = "pod_storage_class" },
    { "drivers.kubernetes.enable_user_namespaces", "pod_user_namespace",
      .form = IMPORT_ALWAYS_NEVER },

    { "supervisor.middleware", .reason = "Nacre has no supervisor middleware" },
    { "gateway.interceptors", .reason = "Nacre has no gateway interceptors" },
    { "gateway.provider_profile_sources",
      .reason = "profiles are always the built-in and the imported ones; Nacre has no gateway "
                "interceptors" },
    { "credential_drivers", .reason = LACKING_CREDENTIAL_DRIVERS },
    { "gateway.credential_drivers", .reason = LACKING_CREDENTIAL_DRIVERS },
    { "gateway.default_credential_driver", .reason = LACKING_CREDENTIAL_DRIVERS },
    { "drivers.*.provider_spiffe_*", .reason = LACKING_SPIFFE },

    { "gateway.disable_tls", .reason = LACKING_PLAIN_TEXT, .usual = "false" },
    { "gateway.auth.allow_unauthenticated_users", .reason = LACKING_ANONYMITY, .usual = "false" },
    { "gateway.tls.require_client_auth", .reason = LACKING_ANONYMITY, .usual = "true" },
    { "gateway.mtls_auth.enabled", .reason = LACKING_ANONYMITY, .usual = "true" },
    { "gateway.mtls_auth.operator_enabled", .reason = LACKING_OPERATORS, .usual = "false" },
    { "gateway.tls.external_*", .reason = ONE_CERTIFICATE },
    { "gateway.metrics_tls", .reason = "the metrics port speaks plain HTTP, to anyone" },
    { "gateway.enable_websocket_tunnel", .reason = "the API has no tunnel", .usual = "false" },
    { "gateway.otlp", .reason = "Nacre exports no traces" },
    { "gateway.credential_storage", .reason = "Nacre makes a key of its own: see provider_key" },
    { "gateway.database_*", .reason = "Nacre needs a database of its own: see db_url" },
    { "gateway.ssh_session_ttl_secs", .reason = "the life of an SSH session's token is fixed" },
    { "gateway.policy_validation_failure_mode", .usual = "fail_closed",
      .reason = "a policy that fails to load always closes the sandbox's connections" },
    { "supervisor.network.additional_ca_bundle",
      .reason = "add it to the roots in the gateway's SSL_CERT_FILE" },

    { "gateway.gateway_jwt", .reason = LACKING_CALLBACK },
    { "**.guest_tls_*", .reason = LACKING_CALLBACK },
    { "**.client_tls_secret_name", .reason = LACKING_CALLBACK },
    { "**.sa_token_ttl_secs", .reason = LACKING_CALLBACK },
    { "**.host_gateway_ip", .reason = LACKING_CALLBACK },
    { "drivers.*.grpc_endpoint", .reason = LACKING_CALLBACK },
    { "drivers.*.gateway_port", .reason = LACKING_CALLBACK },
    { "drivers.*.network_name", .reason = LACKING_CALLBACK },
    { "drivers.*.*ssh_socket_path", .reason = LACKING_CALLBACK },
    { "drivers.*.managed_ssh_ingress", .reason = LACKING_CALLBACK },
    { "drivers.*.health_check_interval_secs", .reason = LACKING_CALLBACK },

    { "**.supervisor_image",
      .reason = LACKING_SUPERVISOR "; on Kubernetes, set supervisor_image to where that is" },
    { "**.supervisor_*", .reason = LACKING_SUPERVISOR },
    { "drivers.*.sandbox_runtime_*", .reason = LACKING_SUPERVISOR },
    { "drivers.*.topology", .reason = LACKING_SUPERVISOR },
    { "drivers.*.sidecar", .reason = LACKING_SUPERVISOR },

    { "drivers.docker.socket_path", .reason = "set DOCKER_HOST=unix://PATH for the gateway" },
    { "drivers.podman.socket_path", .reason = LACKING_PODMAN_SOCKET },
    { "drivers.*.https_proxy", .reason = "set HTTPS_PROXY for the gateway" },
    { "drivers.*.no_proxy", .reason = "set NO_PROXY for the gateway" },
    { "drivers.*.proxy_auth_*", .reason = PROXY_LOGIN },
    { "drivers.*.proxy_connect_by_hostname", .usual = "false",
      .reason = "the proxy is asked for the address that was judged" },
    { "drivers.*.enable_bind_mounts", .usual = "false",
      .reason = "list the folders that clients may share in mount_roots" },
    { "drivers.*.sandbox_?id", .reason = OWN_USER },
    { "drivers.podman.userns", .reason = LACKING_USER_MAPS },
    { "drivers.podman.?idmap", .reason = LACKING_USER_MAPS },
    { "drivers.docker.sandbox_namespace", .reason = "the gateway labels its containers itself" },
    { "drivers.docker.sandbox_label", .reason = "the gateway labels its containers itself" },
    { "drivers.kubernetes.workspace_mode", .reason = ONE_NAMESPACE, .usual = "shared" },
    { "drivers.kubernetes.operator_namespace_*", .reason = ONE_NAMESPACE },
    { "drivers.kubernetes.gateway_id", .reason = ONE_NAMESPACE },
    { "**.service_account_name", .reason = "a sandbox's pod gets no service account's token" },
    { "drivers.vm.vcpus", .reason = OWN_SIZE },
    { "drivers.vm.*_mib", .reason = OWN_SIZE },
    { "drivers.vm.*", .reason = "Nacre's guests run on QEMU, with their files in its state folder" },
    /* clang-format on */
};

/* Whether the keys from the root to this node are `openshell`, and then the path's first bytes. */
static bool
fits(const struct yaml_node *node, const char *path, size_t length)
{
    const char *dot = memrchr(path, '.', length);
    const char *last = dot == NULL ? path : dot + 1;
    const struct yaml_node *parent = node->parent;
    char pattern[64];

    (void)snprintf(pattern, sizeof(pattern), "%.*s", (int)(path + length - last), last);
    if (node->key == NULL || parent->key == NULL)
        return false;
    if (text_equal(pattern, "**"))
        return fits(node, "gateway", strlen("gateway")) ||
               fits(node, "drivers.*", strlen("drivers.*"));
    if (fnmatch(pattern, node->key, 0) != 0)
        return false;
    if (dot != NULL)
        return fits(parent, path, (size_t)(dot - path));
    return text_equal(parent->key, "openshell") && parent->parent->parent == NULL;
}

const struct import_key *
import_key_of(const struct yaml_node *node)
{
    for (size_t i = 0; i < COUNT(keys); i++) {
        if (fits(node, keys[i].path, strlen(keys[i].path)))
            return &keys[i];
    }
    return NULL;
}
