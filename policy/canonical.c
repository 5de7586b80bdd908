#include "policy/canonical.h"

#include <ctype.h>

#include "policy/host.h"
#include "policy/protocol.h"
#include "policy/schema.h"
#include "proto/wire.h"

static int
compare_entries(const void *a, const void *b)
{
    const struct schema_entry *left = *(const void *const *)a;
    const struct schema_entry *right = *(const void *const *)b;

    return strcmp(left->key, right->key);
}

static void
sort_map(void *entries, size_t count)
{
    if (count > 1)
        qsort(entries, count, sizeof(void *), compare_entries);
}

static int
compare_ports(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;

    return (left > right) - (left < right);
}

void
canonical_set_ports(NetworkEndpoint *endpoint, uint32_t *ports, size_t count)
{
    size_t kept = 0;

    qsort(ports, count, sizeof(*ports), compare_ports);
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || ports[i] != ports[kept - 1])
            ports[kept++] = ports[i];
    }

    endpoint->ports = ports;
    endpoint->n_ports = kept;
    endpoint->port = kept > 0 ? ports[0] : 0;
}

bool
canonical_has_port(const NetworkEndpoint *endpoint, uint32_t port)
{
    return bsearch(&port, endpoint->ports, endpoint->n_ports, sizeof(port), compare_ports) != NULL;
}

/* `convert` is toupper or tolower. */
static const char *
in_case(struct arena *arena, const char *text, int (*convert)(int))
{
    char *converted = arena_strdup(arena, text);

    for (char *at = converted; *at != '\0'; at++)
        *at = (char)convert((uint8_t)*at);
    return converted;
}

const char *
canonical_path(struct arena *arena, const char *path)
{
    char *tidy = arena_strdup(arena, path);
    char *end = tidy;

    for (size_t length; *path != '\0'; path += length) {
        length = 1 + strcspn(path + 1, "/");
        if (length > 2 || (length == 2 && path[1] != '.'))
            end = mempcpy(end, path, length);
    }
    *end = '\0';
    return end > tidy ? tidy : "/";
}

/* `mcp` is there only if a file would have something under it. */
static void
tidy_mcp(struct arena *arena, NetworkEndpoint *endpoint)
{
    McpOptions *options = endpoint->mcp;

    if (options == NULL)
        options = wire_new(arena, &mcp_options__descriptor);

    bool says_something = options->n_versions > 0 || endpoint->json_rpc_max_body_bytes > 0 ||
                          options->optional_strict_tool_names_case != 0 ||
                          options->optional_allow_all_known_mcp_methods_case != 0;
    endpoint->mcp = says_something ? options : NULL;
}

/* The case of HTTP's methods and of GraphQL's types of operation says nothing. JSON-RPC's does. */
static void
tidy_requests(struct arena *arena, NetworkEndpoint *endpoint)
{
    bool is_http = !protocol_is_rpc(protocol_of(endpoint));

    for (size_t i = 0; is_http && i < endpoint->n_rules; i++) {
        L7Allow *allow = endpoint->rules[i]->allow;

        allow->method = in_case(arena, allow->method, toupper);
        allow->operation_type = in_case(arena, allow->operation_type, tolower);
        sort_map(allow->query, allow->n_query);
    }

    for (size_t i = 0; is_http && i < endpoint->n_deny_rules; i++) {
        L7DenyRule *deny = endpoint->deny_rules[i];

        deny->method = in_case(arena, deny->method, toupper);
        deny->operation_type = in_case(arena, deny->operation_type, tolower);
        sort_map(deny->query, deny->n_query);
    }

    sort_map(endpoint->graphql_persisted_queries, endpoint->n_graphql_persisted_queries);
    for (size_t i = 0; i < endpoint->n_graphql_persisted_queries; i++) {
        GraphqlOperation *operation = endpoint->graphql_persisted_queries[i]->value;

        operation->operation_type = in_case(arena, operation->operation_type, tolower);
    }
}

static void
tidy_endpoint(struct arena *arena, NetworkEndpoint *endpoint)
{
    char host[HOST_SIZE];
    struct error ignored;

    if (host_normalize_pattern(endpoint->host, host, &ignored) == 0)
        endpoint->host = arena_strdup(arena, host);

    if (endpoint->n_ports > 0)
        canonical_set_ports(endpoint, endpoint->ports, endpoint->n_ports);
    else
        canonical_set_ports(endpoint, arena_copy(arena, &endpoint->port, sizeof(endpoint->port)),
                            endpoint->port != 0);

    if (endpoint->tls != NETWORK_TLS_MODE__NETWORK_TLS_MODE_SKIP)
        endpoint->tls = NETWORK_TLS_MODE__NETWORK_TLS_MODE_UNSPECIFIED;

    /* OpenShell's gateway works it out, and ignores what it is told. */
    endpoint->provider_credentialed = false;

    if (protocol_of(endpoint) == PROTOCOL_MCP)
        tidy_mcp(arena, endpoint);
    tidy_requests(arena, endpoint);
}

static void
tidy_rule(struct arena *arena, const char *key, NetworkPolicyRule *rule)
{
    if (text_empty(rule->name))
        rule->name = arena_strdup(arena, key);

    for (size_t i = 0; i < rule->n_endpoints; i++)
        tidy_endpoint(arena, rule->endpoints[i]);

    for (size_t i = 0; i < rule->n_binaries; i++) {
        if (rule->binaries[i]->path[0] == '/')
            rule->binaries[i]->path = canonical_path(arena, rule->binaries[i]->path);
    }
}

NetworkPolicyRule *
canonical_rule(struct arena *arena, const char *key, const NetworkPolicyRule *original)
{
    NetworkPolicyRule *rule = wire_copy(original, arena);

    tidy_rule(arena, key, rule);
    return rule;
}

SandboxPolicy *
canonical_policy(struct arena *arena, const SandboxPolicy *original)
{
    SandboxPolicy *policy = wire_copy(original, arena);
    FilesystemPolicy *files = policy->filesystem;
    const ProcessPolicy *process = policy->process;

    policy->version = 1;

    for (size_t i = 0; files != NULL && i < files->n_read_only; i++)
        files->read_only[i] = canonical_path(arena, files->read_only[i]);
    for (size_t i = 0; files != NULL && i < files->n_read_write; i++)
        files->read_write[i] = canonical_path(arena, files->read_write[i]);

    if (policy->landlock != NULL && text_empty(policy->landlock->compatibility))
        policy->landlock = NULL;
    if (process != NULL && text_empty(process->run_as_user) && text_empty(process->run_as_group))
        policy->process = NULL;

    sort_map(policy->network_policies, policy->n_network_policies);
    for (size_t i = 0; i < policy->n_network_policies; i++)
        tidy_rule(arena, policy->network_policies[i]->key, policy->network_policies[i]->value);
    return policy;
}
