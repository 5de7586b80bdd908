/*
 * Decisions on GraphQL's operations and JSON-RPC's methods. Each call needs an allow rule of an
 * endpoint with the reader's protocol, and one that fails takes its whole batch with it.
 */
#include <assert.h>

#include "base/text.h"
#include "policy/calls.h"
#include "policy/glob.h"
#include "policy/graphql.h"
#include "policy/hearing.h"

static_assert(MAX(CALLS_MAX_NAME_LENGTH, GRAPHQL_MAX_NAME_LENGTH) <= GLOB_MAX_TEXT,
              "a long name must not slip past a deny rule");

#define TOOL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define TOOL_MAX_LENGTH 128

/* What MCP says that a request without MCP-Protocol-Version speaks. */
#define UNNAMED_REVISION "2025-03-26"

struct trial {
    const struct hearing *hearing;
    struct call call;
    const struct compiled_endpoint *allowing;
    const struct compiled_endpoint *denying;
};

static bool
any_matches(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++) {
        if (glob_match(patterns[i], text, GLOB_NO_SEPARATOR))
            return true;
    }
    return false;
}

/* To allow, the rule must have every field; to deny, one. */
static bool
fields_match(const struct call_pattern *rule, const struct strings *fields, bool every)
{
    size_t matched = 0;

    for (size_t i = 0; i < fields->count; i++)
        matched += any_matches(rule->fields, rule->n_fields, fields->items[i]);
    return rule->n_fields == 0 || (matched > 0 && (!every || matched == fields->count));
}

static bool
method_matches(const struct call_pattern *rule, const char *method, bool allowing)
{
    if (glob_is_pattern(rule->method))
        return glob_match(rule->method, method, GLOB_NO_SEPARATOR);

    /* Some servers find a method whatever its case. */
    return (allowing ? strcmp : strcasecmp)(rule->method, method) == 0;
}

static bool
has_rule_for(const struct call_patterns *rules, const struct call *call, bool allowing)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct call_pattern *rule = &rules->items[i];

        if (method_matches(rule, call->method, allowing) &&
            (rule->n_names == 0 || any_matches(rule->names, rule->n_names, call->name)) &&
            fields_match(rule, &call->fields, allowing))
            return true;
    }
    return false;
}

/* A rule that names tools takes tools/call out of "all methods". */
static bool
allows_by_default(const struct compiled_endpoint *endpoint, const struct call *call)
{
    bool names_tools = false;

    for (size_t i = 0; i < endpoint->allowed_calls.count; i++)
        names_tools = names_tools || endpoint->allowed_calls.items[i].n_names > 0;
    return protocol_allows_all_methods(endpoint->source) &&
           !(names_tools && strcasecmp(call->method, PROTOCOL_TOOL_METHOD) == 0);
}

static void
try_call(const struct compiled_endpoint *endpoint, void *context)
{
    struct trial *trial = context;
    const struct target *target = trial->hearing->target;
    const struct call *call = &trial->call;

    if (endpoint->protocol != trial->hearing->reader->protocol)
        return;

    if (glob_match(endpoint->path, target->decoded, '/') &&
        (has_rule_for(&endpoint->allowed_calls, call, true) || allows_by_default(endpoint, call)))
        compiled_keep_first(&trial->allowing, endpoint);
    if (has_rule_for(&endpoint->denied_calls, call, false) &&
        hearing_path_may_match(endpoint->path, target) &&
        hearing_outranks(endpoint, trial->denying))
        trial->denying = endpoint;
}

/* Fills the call in from the endpoint's list of persisted queries, if that has it. */
static bool
look_up(const NetworkEndpoint *endpoint, struct call *call)
{
    if (!text_equal(endpoint->persisted_queries, "allow_registered"))
        return false;

    for (size_t i = 0; i < endpoint->n_graphql_persisted_queries; i++) {
        const GraphqlOperation *known = endpoint->graphql_persisted_queries[i]->value;

        if (!text_equal(endpoint->graphql_persisted_queries[i]->key, call->persisted))
            continue;

        /* The document may hold other operations than the one that is listed. */
        if (!text_empty(call->name) && !text_empty(known->operation_name) &&
            !text_equal(call->name, known->operation_name))
            return false;

        call->method = known->operation_type;
        call->name = known->operation_name;
        call->fields = (struct strings){ .items = known->fields, .count = known->n_fields };
        return true;
    }
    return false;
}

/* Such as "tools/call search", or "query Me { viewer }". */
static const char *
describe(struct arena *arena, const struct call *call)
{
    const char *text = call->method;

    if (!text_empty(call->name))
        text = arena_printf(arena, "%s %s", text, call->name);
    if (call->fields.count > 0)
        text = arena_printf(arena, "%s { %s }", text,
                            text_join(arena, call->fields.items, call->fields.count, " "));
    return text;
}

static bool
has_odd_tool(const struct call *call)
{
    size_t length = strspn(call->name, TOOL_CHARACTERS);

    return length > TOOL_MAX_LENGTH || call->name[length] != '\0';
}

static struct policy_decision
decide_call(const struct hearing *hearing, const struct call *call, struct arena *arena)
{
    const struct compiled_endpoint *reader = hearing->reader;
    const char *word = protocol_words[reader->protocol];
    struct trial trial = { .hearing = hearing, .call = *call };

    if (call->persisted != NULL && !look_up(reader->source, &trial.call))
        return hearing_refuse(hearing, NULL,
                              "rule %.100s does not allow the persisted query %.100s: send the "
                              "query itself, or list it under graphql_persisted_queries",
                              reader->rule->name, call->persisted);
    if (reader->protocol == PROTOCOL_MCP && protocol_checks_tool_names(reader->source) &&
        has_odd_tool(call))
        return compiled_decision(POLICY_DENY, POLICY_INSPECT, reader,
                                 "\"%.200s\" is not a name that MCP recommends for a tool; to "
                                 "allow it, set mcp.strict_tool_names to false",
                                 call->name);

    /* An endpoint that allows all messages allows the operations in them. */
    trial.allowing = hearing->allowing[reader->protocol];
    compiled_match(hearing->policy, hearing->connection, try_call, &trial);

    const char *what = describe(arena, &trial.call);
    if (trial.denying != NULL)
        return hearing_refuse(hearing, trial.denying,
                              "%s %.250s matches a deny rule of rule %.100s", word, what,
                              trial.denying->rule->name);
    if (trial.allowing == NULL)
        return hearing_refuse(hearing, NULL, "rule %.100s does not allow %s %.250s",
                              reader->rule->name, word, what);
    return compiled_decision(POLICY_ALLOW, POLICY_INSPECT, trial.allowing,
                             "rule %.100s allows %s %.250s", trial.allowing->rule->name, word,
                             what);
}

/* The revision of MCP that the request speaks, if its endpoint lists only others; or NULL. */
static const char *
unlisted_revision(const struct hearing *hearing, const struct calls *calls)
{
    const McpOptions *options = hearing->reader->source->mcp;
    const char *revision = hearing->content->mcp_version;

    if (options == NULL || options->n_versions == 0 || revision == NULL)
        return NULL;

    /* It is how the two agree on one. */
    if (calls->count == 1 && !calls->is_batch && text_equal(calls->items[0].method, "initialize"))
        return NULL;

    struct strings listed = { .items = options->versions, .count = options->n_versions };
    revision = text_empty(revision) ? UNNAMED_REVISION : revision;
    return strings_contain(&listed, revision) ? NULL : revision;
}

/* What the request comes to before any of its calls is heard. */
static struct policy_decision
decide_envelope(const struct hearing *hearing, const struct calls *calls)
{
    const struct compiled_endpoint *reader = hearing->reader;
    const char *revision = unlisted_revision(hearing, calls);

    if (revision != NULL)
        return hearing_refuse(hearing, NULL, "mcp.versions of rule %.100s does not list %.40s",
                              reader->rule->name, revision);
    if (!glob_match(reader->path, hearing->target->decoded, '/'))
        return hearing_refuse(hearing, NULL, "rule %.100s does not allow the path %.200s",
                              reader->rule->name, hearing->target->path);
    return compiled_decision(POLICY_ALLOW, POLICY_INSPECT, reader,
                             "rule %.100s allows %s traffic that calls nothing", reader->rule->name,
                             protocol_words[reader->protocol]);
}

struct policy_decision
hearing_decide_calls(const struct hearing *hearing, struct policy_reading *reading)
{
    cleanup_arena struct arena arena = { 0 };
    const struct compiled_endpoint *reader = hearing->reader;
    bool is_message = hearing->content->is_message;
    struct calls calls = { .arena = &arena };
    struct error error;

    if (calls_read(reader->protocol, hearing->method, hearing->target, hearing->content, &calls,
                   &error) < 0)
        return compiled_decision(
            POLICY_DENY, POLICY_INSPECT, reader, "the %s cannot be judged as %s: %s",
            is_message ? "message" : "request",
            is_message ? "graphql" : protocol_words[reader->protocol], error.message);

    /* A server repeats an operation's id, and a ping's payload. */
    reading->rewrites_messages = reading->rewrites_messages && calls.is_greeting;

    struct policy_decision worst = decide_envelope(hearing, &calls);
    for (size_t i = 0; i < calls.count && worst.verdict != POLICY_DENY; i++) {
        struct policy_decision decision = decide_call(hearing, &calls.items[i], &arena);

        if (decision.verdict < worst.verdict || (i == 0 && worst.verdict == POLICY_ALLOW))
            worst = decision;
    }

    if (worst.verdict == POLICY_ALLOW && calls.is_batch && calls.count > 1) {
        size_t length = strlen(worst.reason);

        (void)snprintf(&worst.reason[length], sizeof(worst.reason) - length,
                       ", and %zu more in its batch", calls.count - 1);
    }
    return worst;
}
