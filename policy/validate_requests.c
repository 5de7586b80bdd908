/* Whether an endpoint's keys and rules mean something in its protocol. */
#include "base/text.h"
#include "policy/glob.h"
#include "policy/protocol.h"
#include "policy/schema.h"
#include "policy/validate.h"
#include "policy/values.h"

#define IN(protocol) (1U << PROTOCOL_##protocol)
#define IN_HTTP (IN(REST) | IN(WEBSOCKET))
#define IN_GRAPHQL (IN(GRAPHQL) | IN(WEBSOCKET))
#define IN_RPC (IN(JSON_RPC) | IN(MCP))

/* A field that only some protocols have. */
struct use {
    const char *field;
    unsigned protocols;
};

static const struct use endpoint_uses[] = {
    { "persisted_queries", IN_GRAPHQL },
    { "graphql_persisted_queries", IN_GRAPHQL },
    { "graphql_max_body_bytes", IN_GRAPHQL },
    { "json_rpc_max_body_bytes", IN_RPC },
    { "mcp", IN(MCP) },
    { "websocket_credential_rewrite", IN_HTTP },
    { "request_body_credential_rewrite", IN_HTTP | IN_GRAPHQL | IN_RPC },
    { 0 },
};

static const struct use rule_uses[] = {
    { "method", IN_HTTP | IN_RPC },
    { "path", IN_HTTP },
    { "query", IN_HTTP },
    { "operation_type", IN_GRAPHQL },
    { "operation_name", IN_GRAPHQL },
    { "fields", IN_GRAPHQL },
    { "params", IN(MCP) },
    { "command", IN(SQL) },
    { 0 },
};

static int
check_uses(const ProtobufCMessage *message, const struct use *uses, enum protocol protocol,
           const struct place *place)
{
    for (const struct use *use = uses; use->field != NULL; use++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(message->descriptor, use->field);

        if (schema_count(message, field) > 0 && (use->protocols & (1U << protocol)) == 0)
            return place_refuse(PLACE_KEY(place, use->field),
                                "has no effect without \"protocol: %s\"",
                                protocol_words[__builtin_ctz(use->protocols)]);
    }
    return 0;
}

static int
check_http_rule(const L7Allow *rule, enum protocol protocol, const struct place *place)
{
    const struct place *method = PLACE_KEY(place, "method");
    struct error cause;

    if (text_empty(rule->method))
        return place_refuse(method, "is required");
    if (value_check_method(rule->method, &cause) < 0)
        return place_refuse(method, "%s", cause.message);
    if (protocol != PROTOCOL_WEBSOCKET && strcasecmp(rule->method, PROTOCOL_MESSAGE_METHOD) == 0)
        return place_refuse(method, "\"%s\" has no effect without \"protocol: websocket\"",
                            rule->method);
    return text_empty(rule->path) ? place_refuse(PLACE_KEY(place, "path"), "is required") : 0;
}

static int
check_graphql_rule(const L7Allow *rule, const struct place *place)
{
    if (!text_empty(rule->method) || !text_empty(rule->path) || rule->n_query > 0)
        return place_refuse(place, "is about both a request and an operation: make it two rules");
    if (text_empty(rule->operation_type))
        return place_refuse(PLACE_KEY(place, "operation_type"), "is required");
    return 0;
}

static int
check_tool(const L7Allow *rule, const NetworkEndpoint *endpoint, const struct place *place)
{
    const L7QueryMatcher *tool = rule->params[0]->value;
    bool has_pattern = glob_is_pattern(tool->glob);

    if (rule->n_params > 1 || !text_equal(rule->params[0]->key, "name"))
        return place_refuse(PLACE_KEY(place, "params"),
                            "can only have \"name\", the tool: arguments are not judged");
    if (!text_empty(rule->method) && !text_equal(rule->method, PROTOCOL_TOOL_METHOD))
        return place_refuse(place, "names a tool, so its method must be " PROTOCOL_TOOL_METHOD);

    for (size_t i = 0; i < tool->n_any; i++)
        has_pattern = has_pattern || glob_is_pattern(tool->any[i]);
    if (has_pattern && !protocol_checks_tool_names(endpoint))
        return place_refuse(place, "has a pattern for tools, which needs mcp.strict_tool_names");
    return 0;
}

static int
check_rpc_rule(const L7Allow *rule, const NetworkEndpoint *endpoint, const struct place *place)
{
    const struct place *method = PLACE_KEY(place, "method");
    bool is_family =
        protocol_of(endpoint) == PROTOCOL_MCP && text_after(rule->method, "tools/") != NULL;
    struct error cause;

    if (text_empty(rule->method) && !protocol_allows_all_methods(endpoint))
        return place_refuse(method, "is required");
    if (glob_is_pattern(rule->method) && !is_family && !text_equal(rule->method, "*"))
        return place_refuse(method, "\"%.300s\" is not one method, or * for any", rule->method);
    if (value_check_pattern(rule->method, &cause) < 0)
        return place_refuse(method, "%s", cause.message);
    return rule->n_params > 0 ? check_tool(rule, endpoint, place) : 0;
}

static int
check_rule(const L7Allow *rule, const NetworkEndpoint *endpoint, const struct place *place)
{
    enum protocol protocol = protocol_of(endpoint);

    if (check_uses(&rule->base, rule_uses, protocol, place) < 0)
        return -1;
    if (protocol == PROTOCOL_SQL)
        return 0;
    if (protocol_is_rpc(protocol))
        return check_rpc_rule(rule, endpoint, place);

    if (protocol == PROTOCOL_GRAPHQL || !text_empty(rule->operation_type) ||
        !text_empty(rule->operation_name) || rule->n_fields > 0)
        return check_graphql_rule(rule, place);
    return check_http_rule(rule, protocol, place);
}

static int
check_rules(const NetworkEndpoint *endpoint, const struct place *place)
{
    const struct place *allowed = PLACE_KEY(place, "rules");
    const struct place *denied = PLACE_KEY(place, "deny_rules");

    for (size_t i = 0; i < endpoint->n_rules; i++) {
        const struct place *item = PLACE_ITEM(allowed, i);

        if (check_rule(endpoint->rules[i]->allow, endpoint, PLACE_KEY(item, "allow")) < 0)
            return -1;
    }
    for (size_t i = 0; i < endpoint->n_deny_rules; i++) {
        L7Allow rule = protocol_rule_of(endpoint->deny_rules[i]);

        if (check_rule(&rule, endpoint, PLACE_ITEM(denied, i)) < 0)
            return -1;
    }
    return 0;
}

/* Looks for a rule that allows all of what the endpoint's other rules allow a part of. */
static void
warn_of_broad_rules(const NetworkEndpoint *endpoint, const struct place *place)
{
    bool has_narrow = false, has_broad = false;

    for (size_t i = 0; i < endpoint->n_rules; i++) {
        const L7Allow *rule = endpoint->rules[i]->allow;

        if (rule->n_params > 0 || !text_empty(rule->operation_type))
            has_narrow = true;
        else if (strchr(rule->method, '*') != NULL || text_empty(rule->method) ||
                 glob_match(rule->method, PROTOCOL_TOOL_METHOD, GLOB_NO_SEPARATOR) ||
                 strcasecmp(rule->method, PROTOCOL_MESSAGE_METHOD) == 0)
            has_broad = true;
    }
    if (has_narrow && has_broad)
        place_warn(PLACE_KEY(place, "rules"), "one allows every tool or message, so those that "
                                              "name tools or operations limit nothing");
}

/* The first key that needs the endpoint's requests to be read, or NULL. */
static const char *
request_limit(const NetworkEndpoint *endpoint)
{
    if (endpoint->n_rules > 0)
        return "rules";
    if (endpoint->n_deny_rules > 0)
        return "deny_rules";
    if (endpoint->access == NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_READ_ONLY ||
        endpoint->access == NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_READ_WRITE)
        return "access";
    if (protocol_of(endpoint) > PROTOCOL_REST)
        return "protocol";
    return text_empty(endpoint->path) ? NULL : "path";
}

static int
check_grant(const NetworkEndpoint *endpoint, enum protocol protocol, const struct place *place)
{
    bool preset = endpoint->access != NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_UNSPECIFIED;
    const char *word = protocol_words[protocol];

    if (preset && endpoint->n_rules > 0)
        return place_refuse(place, "has both access and rules: keep one");
    if (preset && protocol_is_rpc(protocol))
        return place_refuse(PLACE_KEY(place, "access"),
                            "means nothing in protocol %s: name the methods under rules", word);
    if (protocol < PROTOCOL_REST || preset || endpoint->n_rules > 0 ||
        protocol_allows_all_methods(endpoint))
        return 0;
    return place_refuse(place, "protocol %s needs %s, to say what is allowed", word,
                        protocol_is_rpc(protocol) ? "rules" : "access or rules");
}

int
validate_requests(const NetworkEndpoint *endpoint, const struct place *place)
{
    enum protocol protocol = protocol_of(endpoint);
    const char *limit = request_limit(endpoint);
    bool hidden = endpoint->tls == NETWORK_TLS_MODE__NETWORK_TLS_MODE_SKIP;
    bool enforced =
        endpoint->enforcement == NETWORK_ENFORCEMENT_MODE__NETWORK_ENFORCEMENT_MODE_ENFORCE;

    if (check_uses(&endpoint->base, endpoint_uses, protocol, place) < 0 ||
        check_grant(endpoint, protocol, place) < 0)
        return -1;

    if (protocol == PROTOCOL_SQL) {
        if (enforced)
            return place_refuse(PLACE_KEY(place, "protocol"),
                                "\"sql\" is not read, so it cannot be enforced: use tcp");
        place_warn(PLACE_KEY(place, "protocol"), "\"sql\" is not read: every statement passes");
        return check_rules(endpoint, place);
    }

    if (hidden &&
        (endpoint->request_body_credential_rewrite || endpoint->websocket_credential_rewrite))
        return place_refuse(place, "no credential can be rewritten, as \"tls: skip\" hides the "
                                   "requests: remove one");
    if (endpoint->request_body_credential_rewrite && protocol != PROTOCOL_REST)
        place_warn(PLACE_KEY(place, "request_body_credential_rewrite"),
                   "has no effect without \"protocol: rest\": send the credential in a header");
    if (limit == NULL)
        return 0;
    if (protocol < PROTOCOL_REST)
        return place_refuse(PLACE_KEY(place, limit), "has no effect without \"protocol: rest\"");
    if (check_rules(endpoint, place) < 0)
        return -1;
    if (hidden)
        return place_refuse(PLACE_KEY(place, limit),
                            "cannot be enforced, as \"tls: skip\" hides the requests: remove one");

    warn_of_broad_rules(endpoint, place);
    if (!enforced)
        place_warn(place, "requests that break its rules are only logged; add \"enforcement: "
                          "enforce\" to block them");
    return 0;
}
