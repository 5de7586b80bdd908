#include "config/settings.h"

#include <strings.h>

#include "base/host.h"
#include "base/number.h"
#include "base/text.h"
#include "config/registry.h"

#define FIELD(name) offsetof(struct gateway_config, name)

/* The kernel's PID_MAX_LIMIT. */
#define MAX_IDLE_SECONDS 86400
#define MAX_PROCESSES 4194304

#define MIN_LIFETIME_MS 4000
#define MAX_LIFETIME_MS ((uint64_t)3650 * 24 * 3600 * 1000)

static int
store_text(const struct assignment *to, const char *text)
{
    *(const char **)to->field = text;
    return 0;
}

static const char *
resolve_path(const struct assignment *to, const char *path)
{
    return path[0] == '/' ? path : arena_printf(to->arena, "%s%s", to->folder, path);
}

static int
assign_text(const struct assignment *to, UNUSED struct error *error)
{
    return store_text(to, to->text);
}

static int
assign_path(const struct assignment *to, UNUSED struct error *error)
{
    return store_text(to, resolve_path(to, to->text));
}

static int
assign_name(const struct assignment *to, struct error *error)
{
    return registry_check_name(to->text, error) < 0 ? -1 : store_text(to, to->text);
}

static int
assign_port(const struct assignment *to, struct error *error)
{
    uint64_t port;

    if (number_parse(to->text, 0, UINT16_MAX, &port, error) < 0)
        return -1;
    *(uint16_t *)to->field = (uint16_t)port;
    return 0;
}

static int
assign_address(const struct assignment *to, struct error *error)
{
    const char *address = host_address(to->arena, to->text);

    if (address == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "\"%s\" is not an IP address such as 127.0.0.1, 0.0.0.0 or ::", to->text);
    return store_text(to, address);
}

/* The store judges the URL. No error repeats it, since it may hold a password. */
static int
assign_database(const struct assignment *to, struct error *error)
{
    const char *path = text_after(to->text, "sqlite://");

    if (path == NULL)
        path = text_after(to->text, "sqlite:");
    if (path == NULL)
        return store_text(to, to->text);
    if (*path == '\0')
        return error_set(error, ERROR_INVALID_ARGUMENT, "a path must follow sqlite:");

    if (!text_equal(path, ":memory:"))
        path = resolve_path(to, path);
    return store_text(to, arena_printf(to->arena, "sqlite:%s", path));
}

static int
assign_log_level(const struct assignment *to, struct error *error)
{
    return log_parse_level(to->text, to->field, error);
}

static int
assign_pull_policy(const struct assignment *to, struct error *error)
{
    static const struct {
        const char *spelling;
        enum config_pull_policy policy;
    } policies[] = {
        { "missing", CONFIG_PULL_MISSING },        { "IfNotPresent", CONFIG_PULL_MISSING },
        { "if_not_present", CONFIG_PULL_MISSING }, { "if-not-present", CONFIG_PULL_MISSING },
        { "always", CONFIG_PULL_ALWAYS },          { "never", CONFIG_PULL_NEVER },
    };

    for (size_t i = 0; i < COUNT(policies); i++) {
        if (strcasecmp(to->text, policies[i].spelling) == 0) {
            *(enum config_pull_policy *)to->field = policies[i].policy;
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: missing, always, never",
                     to->text);
}

static int
assign_dialect(const struct assignment *to, struct error *error)
{
    bool older = text_equal(to->text, "0.0");

    if (!older && !text_equal(to->text, "0.1"))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: 0.0, 0.1", to->text);
    *(enum config_dialect *)to->field = older ? CONFIG_DIALECT_0_0 : CONFIG_DIALECT_0_1;
    return 0;
}

static int
assign_inference_access(const struct assignment *to, struct error *error)
{
    bool needs_rule = text_equal(to->text, "policy");

    if (!needs_rule && !text_equal(to->text, "all"))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: all, policy",
                         to->text);
    *(bool *)to->field = needs_rule;
    return 0;
}

static int
assign_processes(const struct assignment *to, struct error *error)
{
    return number_parse(to->text, 1, MAX_PROCESSES, to->field, error);
}

static int
assign_idle_seconds(const struct assignment *to, struct error *error)
{
    return number_parse(to->text, 1, MAX_IDLE_SECONDS, to->field, error);
}

static int
assign_count(const struct assignment *to, struct error *error)
{
    return number_parse(to->text, 0, UINT32_MAX, to->field, error);
}

static int
assign_lifetime(const struct assignment *to, struct error *error)
{
    uint64_t *lifetime_ms = to->field;

    if (number_parse_duration(to->text, lifetime_ms, error) < 0)
        return -1;
    if (*lifetime_ms < MIN_LIFETIME_MS || *lifetime_ms > MAX_LIFETIME_MS)
        return error_set(error, ERROR_INVALID_ARGUMENT, "%s is not from 4s to 3650d", to->text);
    return 0;
}

static int
add_text(const struct assignment *to, UNUSED struct error *error)
{
    strings_add(to->field, to->arena, to->text);
    return 0;
}

static int
add_driver(const struct assignment *to, struct error *error)
{
    struct strings *drivers = to->field;

    if (strings_contain(drivers, to->text))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is listed twice", to->text);
    strings_add(drivers, to->arena, to->text);
    return 0;
}

static int
add_server_name(const struct assignment *to, struct error *error)
{
    const char *name = host_canonical(to->arena, to->text, error);

    if (name == NULL)
        return -1;
    strings_add(to->field, to->arena, name);
    return 0;
}

static int
add_path(const struct assignment *to, UNUSED struct error *error)
{
    strings_add(to->field, to->arena, resolve_path(to, to->text));
    return 0;
}

const struct setting gateway_settings[] = {
    {
        .flag = { "port", 0, "PORT", "OPENSHELL_SERVER_PORT",
                  "Port to listen on; 0 picks a free one" },
        .fallback = "17670",
        .offset = FIELD(port),
        .assign = assign_port,
    },
    {
        .flag = { "bind-address", 0, "ADDRESS", "OPENSHELL_BIND_ADDRESS",
                  "IP address to listen on" },
        .fallback = "127.0.0.1",
        .offset = FIELD(bind_address),
        .assign = assign_address,
    },
    {
        .flag = { "health-port", 0, "PORT", "OPENSHELL_HEALTH_PORT",
                  "Port for /healthz and /readyz; 0 is none" },
        .fallback = "0",
        .offset = FIELD(health_port),
        .assign = assign_port,
    },
    {
        .flag = { "metrics-port", 0, "PORT", "OPENSHELL_METRICS_PORT",
                  "Port for Prometheus's /metrics; 0 is none" },
        .fallback = "0",
        .offset = FIELD(metrics_port),
        .assign = assign_port,
    },
    {
        .flag = { "drain-seconds", 0, "N", "OPENSHELL_DRAIN_SECONDS",
                  "How long running commands may go on after SIGTERM" },
        .fallback = "20",
        .offset = FIELD(drain_seconds),
        .assign = assign_count,
    },
    {
        .flag = { "name", 0, "NAME", "OPENSHELL_GATEWAY_NAME",
                  "Name to register for this user's clients" },
        .fallback = "nacre",
        .offset = FIELD(name),
        .assign = assign_name,
    },
    {
        .flag = { "drivers", 0, "NAME,...", "OPENSHELL_DRIVERS",
                  "Compute drivers; the first is the default" },
        .fallback = "local",
        .offset = FIELD(drivers),
        .assign = add_driver,
        .is_list = true,
    },
    {
        .flag = { "compute-driver-socket", 0, "FILE", "OPENSHELL_COMPUTE_DRIVER_SOCKET",
                  "Unix socket of the driver that --drivers calls external" },
        .offset = FIELD(compute_driver_socket),
        .assign = assign_path,
    },
    {
        .flag = { "db-url", 0, "URL", "OPENSHELL_DB_URL",
                  "Database, as sqlite:PATH [default: in the state folder]" },
        .offset = FIELD(db_url),
        .assign = assign_database,
    },
    {
        .flag = { "tls-cert", 0, "FILE", "OPENSHELL_TLS_CERT",
                  "Server certificate and chain, in place of a generated one" },
        .offset = FIELD(tls_cert),
        .assign = assign_path,
    },
    {
        .flag = { "tls-key", 0, "FILE", "OPENSHELL_TLS_KEY", "Private key of --tls-cert" },
        .offset = FIELD(tls_key),
        .assign = assign_path,
    },
    {
        .flag = { "tls-client-ca", 0, "FILE", "OPENSHELL_TLS_CLIENT_CA",
                  "CA whose clients may connect, besides the gateway's own" },
        .offset = FIELD(tls_client_ca),
        .assign = assign_path,
    },
    {
        .flag = { "server-san", 0, "NAME,...", "OPENSHELL_SERVER_SAN",
                  "More names or addresses for the generated certificate" },
        .offset = FIELD(server_sans),
        .assign = add_server_name,
        .is_list = true,
    },
    {
        .flag = { "certificate-lifetime", 0, "DURATION", "OPENSHELL_CERTIFICATE_LIFETIME",
                  "How long the certificates that the gateway issues last" },
        .fallback = "730d",
        .offset = FIELD(certificate_lifetime_ms),
        .assign = assign_lifetime,
    },
    {
        .flag = { "client-max-sandboxes", 0, "N", "OPENSHELL_CLIENT_MAX_SANDBOXES",
                  "Most sandboxes of one client with the role user; 0 is no limit" },
        .fallback = "256",
        .offset = FIELD(client_max_sandboxes),
        .assign = assign_count,
    },
    {
        .flag = { "grpc-rate-limit-requests", 0, "N", "OPENSHELL_GRPC_RATE_LIMIT_REQUESTS",
                  "Most calls of one client in a window; 0 is no limit" },
        .fallback = "300000",
        .offset = FIELD(rate_limit_requests),
        .assign = assign_count,
    },
    {
        .flag = { "grpc-rate-limit-window-seconds", 0, "N",
                  "OPENSHELL_GRPC_RATE_LIMIT_WINDOW_SECONDS", "Length of that window" },
        .fallback = "60",
        .offset = FIELD(rate_limit_window_seconds),
        .assign = assign_count,
    },
    {
        .flag = { "log-level", 0, "LEVEL", "OPENSHELL_LOG_LEVEL",
                  "error, warn, info, debug or trace" },
        .fallback = "info",
        .offset = FIELD(log_level),
        .assign = assign_log_level,
    },
    {
        .flag = { "sandbox-image", 0, "IMAGE", "OPENSHELL_SANDBOX_IMAGE",
                  "Image for a sandbox that names none" },
        .offset = FIELD(sandbox_image),
        .assign = assign_text,
    },
    {
        .flag = { "image-pull-policy", 0, "WHEN", "OPENSHELL_SANDBOX_IMAGE_PULL_POLICY",
                  "When to pull: missing, always or never" },
        .fallback = "missing",
        .offset = FIELD(image_pull_policy),
        .assign = assign_pull_policy,
    },
    {
        .flag = { "sandbox-max-processes", 0, "N", "OPENSHELL_SANDBOX_PIDS_LIMIT",
                  "Most processes and threads in one sandbox" },
        .fallback = "2048",
        .offset = FIELD(sandbox_max_processes),
        .assign = assign_processes,
    },
    {
        .flag = { "mount", 0, "HOST:DEST[:ro],...", "OPENSHELL_SANDBOX_MOUNT",
                  "Folders to share with a sandbox that asks for none" },
        .offset = FIELD(mounts),
        .assign = add_text,
        .is_list = true,
    },
    {
        .flag = { "mount-roots", 0, "FOLDER,...", "OPENSHELL_MOUNT_ROOTS",
                  "Folders below which any client may share one" },
        .offset = FIELD(mount_roots),
        .assign = add_path,
        .is_list = true,
    },
    {
        .flag = { "provider-key", 0, "FILE", "OPENSHELL_PROVIDER_KEY",
                  "Key that encrypts providers' secrets [default: in the state folder]" },
        .offset = FIELD(provider_key),
        .assign = assign_path,
    },
    {
        .flag = { "inference-access", 0, "all|policy", "OPENSHELL_INFERENCE_ACCESS",
                  "Which sandboxes may use inference.local" },
        .fallback = "all",
        .offset = FIELD(inference_needs_rule),
        .assign = assign_inference_access,
    },
    {
        .flag = { "egress-idle-seconds", 0, "N", "OPENSHELL_EGRESS_IDLE_SECONDS",
                  "How long a sandbox's proxy outlives its last connection" },
        .fallback = "30",
        .offset = FIELD(egress_idle_seconds),
        .assign = assign_idle_seconds,
    },
    {
        .flag = { "default-dialect", 0, "0.0|0.1", "OPENSHELL_DEFAULT_DIALECT",
                  "Protocol for a client that shows no sign of its own" },
        .fallback = "0.1",
        .offset = FIELD(default_dialect),
        .assign = assign_dialect,
    },
    { .flag = { .name = NULL } },
};
