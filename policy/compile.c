#include <ctype.h>

#include "base/text.h"
#include "policy/access.h"
#include "policy/canonical.h"
#include "policy/compiled.h"
#include "policy/glob.h"
#include "policy/schema.h"

struct strings
policy_binary_paths(struct arena *arena, const SandboxPolicy *original)
{
    const SandboxPolicy *policy = canonical_policy(arena, original);
    struct strings paths = { 0 };
    struct table seen = { 0 };

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        const NetworkPolicyRule *rule = policy->network_policies[i]->value;

        for (size_t j = 0; j < rule->n_binaries; j++) {
            NetworkBinary *binary = rule->binaries[j];

            if (strchr(binary->path, '*') == NULL && table_put(&seen, binary->path, binary) == NULL)
                strings_add(&paths, arena, binary->path);
        }
    }
    table_free(&seen, NULL);
    return paths;
}

static int
compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool
compiled_rule_has_binary(const struct compiled_rule *rule, const char *path)
{
    const struct strings *exact = &rule->binaries;

    if (exact->count > 0 &&
        bsearch(&path, exact->items, exact->count, sizeof(path), compare_paths) != NULL)
        return true;

    for (size_t i = 0; i < rule->binary_patterns.count; i++) {
        if (glob_match(rule->binary_patterns.items[i], path, '/'))
            return true;
    }
    return false;
}

static struct compiled_rule *
compile_rule(struct arena *arena, const char *name, const NetworkPolicyRule *source,
             const struct table *targets)
{
    struct compiled_rule *rule = arena_new(arena, struct compiled_rule);

    rule->name = name;
    for (size_t i = 0; i < source->n_binaries; i++) {
        const char *path = source->binaries[i]->path;
        const char *target = targets != NULL ? table_get(targets, path) : NULL;

        strings_add(strchr(path, '*') ? &rule->binary_patterns : &rule->binaries, arena, path);

        /* The sandbox chose this text, so a star in it is only a star. */
        if (!text_empty(target))
            strings_add(&rule->binaries, arena, arena_strdup(arena, target));
    }

    if (rule->binaries.count > 1)
        qsort(rule->binaries.items, rule->binaries.count, sizeof(char *), compare_paths);
    return rule;
}

static struct query_pattern
compile_matcher(const char *name, const L7QueryMatcher *matcher)
{
    if (matcher->n_any > 0)
        return (struct query_pattern){ name, matcher->any, matcher->n_any };
    return (struct query_pattern){ name, &matcher->glob, 1 };
}

static struct request_pattern
compile_request(struct arena *arena, const L7Allow *rule)
{
    struct query_pattern *patterns = arena_alloc(arena, rule->n_query, sizeof(*patterns));

    for (size_t i = 0; i < rule->n_query; i++) {
        const struct schema_entry *entry = (const void *)rule->query[i];

        patterns[i] = compile_matcher(entry->key, (const L7QueryMatcher *)entry->value);
    }

    return (struct request_pattern){
        .method = rule->method,
        .path = target_decode_pattern(arena, rule->path),
        .written = rule->path,
        .query = patterns,
        .n_query = rule->n_query,
    };
}

static struct call_pattern
compile_call(struct arena *arena, const L7Allow *rule)
{
    struct call_pattern call = {
        .method = text_empty(rule->method) ? rule->operation_type : rule->method,
        .fields = rule->fields,
        .n_fields = rule->n_fields,
    };

    if (text_empty(call.method))
        call.method = rule->n_params > 0 ? PROTOCOL_TOOL_METHOD : "*";

    if (rule->n_params > 0) {
        struct query_pattern tool = compile_matcher("name", rule->params[0]->value);

        call.names = tool.values;
        call.n_names = tool.n_values;
    } else if (!text_empty(rule->operation_name)) {
        call.names = arena_copy(arena, &rule->operation_name, sizeof(char *));
        call.n_names = 1;
    }
    return call;
}

static void
compile_requests(struct arena *arena, struct compiled_endpoint *endpoint, NetworkEndpoint *source)
{
    struct call_patterns *allowed = &endpoint->allowed_calls, *denied = &endpoint->denied_calls;

    endpoint->path = target_decode_pattern(arena, text_empty(source->path) ? "**" : source->path);
    for (const char *at = source->path; *at != '\0'; at++)
        endpoint->specificity += *at != '*';

    char *lower_path = arena_strdup(arena, endpoint->path);
    for (char *at = lower_path; *at != '\0'; at++)
        *at = (char)tolower((uint8_t)*at);
    endpoint->lower_path = lower_path;

    /* A rule is about requests if it has a path, and otherwise about calls. */
    access_expand(arena, source);
    endpoint->allowed = arena_alloc(arena, source->n_rules, sizeof(*endpoint->allowed));
    allowed->items = arena_alloc(arena, source->n_rules, sizeof(*allowed->items));
    for (size_t i = 0; i < source->n_rules; i++) {
        const L7Allow *rule = source->rules[i]->allow;

        if (text_empty(rule->path))
            allowed->items[allowed->count++] = compile_call(arena, rule);
        else
            endpoint->allowed[endpoint->n_allowed++] = compile_request(arena, rule);
    }

    endpoint->denied = arena_alloc(arena, source->n_deny_rules, sizeof(*endpoint->denied));
    denied->items = arena_alloc(arena, source->n_deny_rules, sizeof(*denied->items));
    for (size_t i = 0; i < source->n_deny_rules; i++) {
        L7Allow rule = protocol_rule_of(source->deny_rules[i]);

        if (text_empty(rule.path))
            denied->items[denied->count++] = compile_call(arena, &rule);
        else
            endpoint->denied[endpoint->n_denied++] = compile_request(arena, &rule);
    }
}

static enum policy_handling
handling_of(const NetworkEndpoint *endpoint)
{
    enum protocol protocol = protocol_of(endpoint);

    if (endpoint->tls == NETWORK_TLS_MODE__NETWORK_TLS_MODE_SKIP || protocol == PROTOCOL_TCP ||
        protocol == PROTOCOL_SQL)
        return POLICY_TUNNEL;
    return protocol == PROTOCOL_NONE ? POLICY_RELAY : POLICY_INSPECT;
}

static struct compiled_endpoint *
compile_endpoint(struct arena *arena, NetworkEndpoint *source, struct error *error)
{
    struct compiled_endpoint *endpoint = arena_new(arena, struct compiled_endpoint);

    endpoint->source = source;
    endpoint->handling = handling_of(source);
    endpoint->protocol = protocol_of(source);
    endpoint->exact_host =
        !text_empty(source->host) && strchr(source->host, '*') == NULL && !source->advisor_proposed;
    endpoint->enforced =
        source->enforcement == NETWORK_ENFORCEMENT_MODE__NETWORK_ENFORCEMENT_MODE_ENFORCE;

    endpoint->ranges = arena_alloc(arena, source->n_allowed_ips, sizeof(*endpoint->ranges));
    for (size_t i = 0; i < source->n_allowed_ips; i++) {
        if (address_range_parse(source->allowed_ips[i], &endpoint->ranges[i], error) < 0)
            return NULL;
    }

    if (endpoint->handling == POLICY_INSPECT)
        compile_requests(arena, endpoint, source);
    return endpoint;
}

static void
file_endpoint(struct arena *arena, struct compiled_policy *compiled,
              const struct compiled_endpoint *endpoint, bool has_callers)
{
    const NetworkEndpoint *source = endpoint->source;
    struct host_index *index = text_empty(source->host) ? &compiled->hostless : &compiled->named;
    const char *pattern = text_empty(source->host) ? "**" : source->host;

    for (size_t i = 0; i < source->n_ports; i++)
        host_index_add(index, arena, pattern, (uint16_t)source->ports[i], endpoint);
    if (has_callers)
        host_index_add(index, arena, pattern, COMPILED_LOOKUP_PORT, endpoint);
}

const struct compiled_policy *
policy_compile(struct arena *arena, const SandboxPolicy *original, const struct table *targets,
               struct error *error)
{
    struct compiled_policy *compiled = arena_new(arena, struct compiled_policy);
    SandboxPolicy *policy = policy_accept(arena, original, NULL, error);
    size_t order = 0;

    if (policy == NULL)
        return NULL;

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        const NetworkPolicyRule *source = policy->network_policies[i]->value;
        const struct compiled_rule *rule =
            compile_rule(arena, policy->network_policies[i]->key, source, targets);

        for (size_t j = 0; j < source->n_endpoints; j++) {
            struct compiled_endpoint *endpoint =
                compile_endpoint(arena, source->endpoints[j], error);
            if (endpoint == NULL)
                return NULL;

            endpoint->rule = rule;
            endpoint->order = order++;
            file_endpoint(arena, compiled, endpoint, source->n_binaries > 0);
        }
    }
    return compiled;
}
