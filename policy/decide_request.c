/*
 * Decisions on requests. Every inspected endpoint that the caller may use has a say: one allow rule
 * is enough, unless any has a deny rule. Where a request can be read in two ways, allow rules take
 * the narrow reading and deny rules the wide one.
 *
 * A request is read in one protocol, and only endpoints with that protocol can allow it. So a wide
 * REST rule for a host does not undo the GraphQL rules for one of its paths.
 */
#include <assert.h>
#include <ctype.h>

#include "base/text.h"
#include "policy/calls.h"
#include "policy/glob.h"
#include "policy/hearing.h"

static_assert(TARGET_MAX_SIZE <= GLOB_MAX_TEXT, "a long target must not slip past a deny rule");

static bool
method_matches(const char *pattern, const char *method)
{
    return text_equal(pattern, "*") || strcasecmp(pattern, method) == 0 ||
           (text_equal(pattern, "GET") && strcasecmp(method, "HEAD") == 0);
}

static bool
value_matches(const struct query_pattern *pattern, const char *value)
{
    for (size_t i = 0; i < pattern->n_values; i++) {
        if (glob_match(pattern->values[i], value, GLOB_NO_SEPARATOR))
            return true;
    }
    return false;
}

/* Each named parameter needs a value that matches, and with `strict` no other value. */
static bool
query_matches(const struct request_pattern *pattern, const struct target *target, bool strict)
{
    for (size_t i = 0; i < pattern->n_query; i++) {
        bool found = false;

        for (size_t j = 0; j < target->n_parameters; j++) {
            if (!text_equal(target->parameters[j].name, pattern->query[i].name))
                continue;

            if (value_matches(&pattern->query[i], target->parameters[j].value))
                found = true;
            else if (strict)
                return false;
        }
        if (!found)
            return false;
    }
    return true;
}

bool
hearing_path_may_match(const char *pattern, const struct target *target)
{
    return glob_match(pattern, target->decoded, GLOB_NO_SEPARATOR) ||
           glob_match(pattern, target->flattened, GLOB_NO_SEPARATOR);
}

static bool
allows(const struct compiled_endpoint *endpoint, const char *method, const struct target *target)
{
    for (size_t i = 0; i < endpoint->n_allowed; i++) {
        const struct request_pattern *rule = &endpoint->allowed[i];

        if (method_matches(rule->method, method) && glob_match(rule->path, target->decoded, '/') &&
            query_matches(rule, target, true))
            return true;
    }
    return false;
}

static const struct request_pattern *
find_deny_rule(const struct compiled_endpoint *endpoint, const char *method,
               const struct target *target)
{
    for (size_t i = 0; i < endpoint->n_denied; i++) {
        const struct request_pattern *rule = &endpoint->denied[i];

        if (method_matches(rule->method, method) && hearing_path_may_match(rule->path, target) &&
            query_matches(rule, target, false))
            return hearing_path_may_match(endpoint->path, target) ? rule : NULL;
    }
    return NULL;
}

bool
hearing_outranks(const struct compiled_endpoint *endpoint, const struct compiled_endpoint *other)
{
    if (other == NULL)
        return true;
    return endpoint->enforced != other->enforced ? endpoint->enforced
                                                 : endpoint->order < other->order;
}

/* Many servers answer at /GraphQL/ as they do at /graphql, and the other way round. */
static bool
matches_loosely(const char *lower_pattern, const struct target *target)
{
    char path[TARGET_MAX_SIZE + 2];
    size_t length = 0;

    for (const char *at = target->flattened; *at != '\0' && length < TARGET_MAX_SIZE; at++)
        path[length++] = (char)tolower((uint8_t)*at);
    while (length > 1 && path[length - 1] == '/')
        length--;

    path[length] = '\0';
    if (glob_match(lower_pattern, path, '/'))
        return true;

    memcpy(&path[length], "/", sizeof("/"));
    return glob_match(lower_pattern, path, '/');
}

/* Lets the endpoint govern or read the request, if no other fits it better. */
static void
rank(struct hearing *hearing, const struct compiled_endpoint *endpoint, size_t fit)
{
    const struct compiled_endpoint *reader = hearing->reader;

    if (fit < hearing->fit)
        return;
    if (fit > hearing->fit) {
        hearing->governing = reader = NULL;
        hearing->fit = fit;
        hearing->slash_allowed = false;
    }

    if (hearing_outranks(endpoint, hearing->governing))
        hearing->governing = endpoint;
    if (fit == 0)
        return;

    hearing->slash_allowed = hearing->slash_allowed || endpoint->source->allow_encoded_slash;
    if (reader == NULL || endpoint->protocol > reader->protocol ||
        (endpoint->protocol == reader->protocol && hearing_outranks(endpoint, reader)))
        hearing->reader = endpoint;
}

static void
hear(const struct compiled_endpoint *endpoint, void *context)
{
    struct hearing *hearing = context;
    const struct target *target = hearing->target;
    const NetworkEndpoint *source = endpoint->source;

    if (endpoint->handling != POLICY_INSPECT)
        return;

    bool is_websocket = endpoint->protocol == PROTOCOL_WEBSOCKET;
    bool applies = !is_websocket || hearing->content->is_upgrade;
    bool covers = applies && glob_match(endpoint->path, target->decoded, '/');

    /* One that only audits would lift the enforcement of others from paths that are not its own. */
    bool claims = covers || (applies && endpoint->protocol != PROTOCOL_REST && endpoint->enforced &&
                             matches_loosely(endpoint->lower_path, target));
    rank(hearing, endpoint, claims ? endpoint->specificity + 1 : 0);

    if (covers) {
        if (allows(endpoint, hearing->method, target))
            compiled_keep_first(&hearing->allowing[endpoint->protocol], endpoint);
        if (!text_empty(source->credential_signing))
            compiled_keep_first(&hearing->signing, endpoint);
        hearing->rewrites_body |=
            source->request_body_credential_rewrite && endpoint->protocol == PROTOCOL_REST;
        hearing->rewrites_messages |= source->websocket_credential_rewrite != 0;
    }
    hearing->has_graphql_requests |= claims && endpoint->protocol == PROTOCOL_GRAPHQL;
    if (claims && is_websocket)
        hearing->has_graphql_messages |= endpoint->allowed_calls.count > 0 ||
                                         endpoint->denied_calls.count > 0 ||
                                         source->n_graphql_persisted_queries > 0;

    const struct request_pattern *rule = find_deny_rule(endpoint, hearing->method, target);
    if (rule != NULL && hearing_outranks(endpoint, hearing->denying)) {
        hearing->denying = endpoint;
        hearing->deny_rule = rule;
    }
}

struct policy_decision
hearing_refuse(const struct hearing *hearing, const struct compiled_endpoint *denying,
               const char *format, ...)
{
    const struct compiled_endpoint *named =
        hearing->reader != NULL ? hearing->reader : hearing->governing;
    bool enforced = hearing->governing->enforced || (denying != NULL && denying->enforced);
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *reason = xvasprintf(format, arguments);
    va_end(arguments);

    return compiled_decision(enforced ? POLICY_DENY : POLICY_AUDIT, POLICY_INSPECT,
                             denying != NULL ? denying : named, "%s%s", reason,
                             enforced ? "" : "; it passes, as the rule only audits");
}

static struct policy_reading
reading_of(const struct hearing *hearing, enum protocol protocol)
{
    static const char *const limit_keys[PROTOCOL_COUNT] = {
        [PROTOCOL_JSON_RPC] = "json_rpc.max_body_bytes",
        [PROTOCOL_MCP] = "mcp.max_body_bytes",
        [PROTOCOL_GRAPHQL] = "graphql_max_body_bytes",
    };
    struct policy_reading reading = {
        .limit_key = limit_keys[protocol],
        .judges_messages = protocol == PROTOCOL_WEBSOCKET,
        .signing = hearing->signing == NULL ? NULL : hearing->signing->source,
        .rewrites_messages = hearing->rewrites_messages && hearing->content->is_upgrade,

        /* The other protocols' servers repeat a call's id, or the names that they do not know. */
        .rewrites_body = hearing->rewrites_body && protocol == PROTOCOL_REST,
    };

    if (hearing->reader != NULL && protocol_reads_bodies(protocol)) {
        const NetworkEndpoint *source = hearing->reader->source;
        size_t limit = MAX(source->graphql_max_body_bytes, source->json_rpc_max_body_bytes);

        reading.body_limit = limit > 0 ? limit : PROTOCOL_DEFAULT_BODY_SIZE;
    } else if (reading.judges_messages && hearing->content->is_message &&
               hearing->has_graphql_messages) {
        reading.body_limit = POLICY_MAX_MESSAGE_SIZE;
    }
    return reading;
}

/* By the allow rules of the protocol. */
static struct policy_decision
decide_allowed(const struct hearing *hearing, enum protocol protocol,
               struct policy_reading *reading)
{
    const struct compiled_endpoint *reader =
        hearing->reader != NULL ? hearing->reader : hearing->governing;
    const struct compiled_endpoint *allowing = hearing->allowing[protocol];
    const struct policy_content *content = hearing->content;
    const char *name = reader->rule->name, *path = hearing->target->path;
    bool needs_body = reading->body_limit > 0;

    if (content->is_upgrade && protocol_reads_bodies(protocol))
        return compiled_decision(POLICY_DENY, POLICY_INSPECT, reader,
                                 "rule %.100s reads %.200s as %s; a WebSocket there needs an "
                                 "endpoint with \"protocol: websocket\"",
                                 name, path, protocol_words[protocol]);

    /* A server that ignores the upgrade would run it. */
    if (protocol == PROTOCOL_WEBSOCKET &&
        (hearing->has_graphql_messages || hearing->has_graphql_requests) &&
        calls_url_may_hold_graphql(hearing->target))
        return compiled_decision(POLICY_DENY, POLICY_INSPECT, reader,
                                 "the URL of the WebSocket at %.200s could be read as a GraphQL "
                                 "request: send the operation in a message",
                                 path);
    if (needs_body && content->body != NULL)
        return hearing_decide_calls(hearing, reading);
    if (needs_body)
        return compiled_decision(POLICY_ALLOW, POLICY_INSPECT, reader,
                                 "rule %.100s goes by what is sent to %.200s", name, path);

    /* Under REST's rules, whoever may open a WebSocket may use it. */
    if (content->is_message && protocol == PROTOCOL_REST)
        allowing = reader;

    if (allowing != NULL)
        return compiled_decision(POLICY_ALLOW, POLICY_INSPECT, allowing,
                                 "rule %.100s allows %.20s %.200s", allowing->rule->name,
                                 hearing->method, path);
    if (reader->protocol == PROTOCOL_WEBSOCKET && !content->is_upgrade)
        return hearing_refuse(hearing, NULL, "rule %.100s allows only WebSockets, not %.20s %.200s",
                              name, hearing->method, path);
    return hearing_refuse(hearing, NULL, "rule %.100s does not allow %.20s %.200s%s", name,
                          hearing->method, path,
                          hearing->target->n_parameters > 0 ? " with this query" : "");
}

static struct policy_decision
conclude(const struct hearing *hearing)
{
    const struct compiled_endpoint *governing = hearing->governing;
    const struct compiled_endpoint *denying = hearing->denying;
    enum protocol protocol = hearing->reader != NULL ? hearing->reader->protocol : PROTOCOL_REST;
    struct policy_reading reading = reading_of(hearing, protocol);
    const char *path = hearing->target->path;

    if (hearing->target->has_encoded_slash && !hearing->slash_allowed)
        return compiled_decision(POLICY_DENY, POLICY_INSPECT, governing,
                                 "%.200s has an encoded slash; to allow it, set "
                                 "\"allow_encoded_slash: true\" in rule %.100s",
                                 path, governing->rule->name);

    /* A deny rule that only audits must not hide a worse verdict on the body. */
    struct policy_decision decision = decide_allowed(hearing, protocol, &reading);
    if (protocol == PROTOCOL_REST && !hearing->content->is_message)
        decision = compiled_lacking(POLICY_GAP_REQUEST, decision);
    if (denying != NULL &&
        (decision.verdict != POLICY_DENY || governing->enforced || denying->enforced))
        decision = hearing_refuse(hearing, denying,
                                  "%.20s %.200s matches the deny rule %.20s %.100s of rule %.100s",
                                  hearing->method, path, hearing->deny_rule->method,
                                  hearing->deny_rule->written, denying->rule->name);

    decision.reading = reading;
    return decision;
}

struct policy_decision
policy_decide_content(const struct compiled_policy *policy,
                      const struct policy_connection *connection, const char *method,
                      const struct target *target, const struct policy_content *content)
{
    struct hearing hearing = {
        .policy = policy,
        .connection = connection,
        .method = content->is_message ? PROTOCOL_MESSAGE_METHOD : method,
        .target = target,
        .content = content,
    };

    compiled_match(policy, connection, hear, &hearing);
    if (hearing.governing == NULL)
        return policy_decide_connection(policy, connection);
    return conclude(&hearing);
}
