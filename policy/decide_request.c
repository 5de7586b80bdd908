/*
 * Decisions on requests. Every inspected endpoint that the caller may use has a say: one allow rule
 * is enough, unless any has a deny rule. Where a request can be read in two ways, allow rules take
 * the narrow reading and deny rules the wide one.
 */
#include <assert.h>

#include "base/text.h"
#include "policy/compiled.h"
#include "policy/glob.h"

static_assert(TARGET_MAX_SIZE <= GLOB_MAX_TEXT, "a long target must not slip past a deny rule");

struct hearing {
    const char *method;
    const struct target *target;

    /* The endpoint whose path fits best, or else any: it says whether the outcome is enforced. */
    const struct compiled_endpoint *governing;
    size_t fit;
    bool slash_allowed;

    const struct compiled_endpoint *allowing;
    const struct compiled_endpoint *denying;
    const struct request_pattern *deny_rule;
};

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

static bool
path_may_match(const char *pattern, const struct target *target)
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

        if (method_matches(rule->method, method) && path_may_match(rule->path, target) &&
            query_matches(rule, target, false))
            return path_may_match(endpoint->path, target) ? rule : NULL;
    }
    return NULL;
}

/* Among equals, one that enforces comes before one that audits. */
static bool
outranks(const struct compiled_endpoint *endpoint, const struct compiled_endpoint *other)
{
    if (other == NULL)
        return true;
    return endpoint->enforced != other->enforced ? endpoint->enforced
                                                 : endpoint->order < other->order;
}

static void
hear(const struct compiled_endpoint *endpoint, void *context)
{
    struct hearing *hearing = context;

    if (endpoint->handling != POLICY_INSPECT)
        return;

    bool covers = glob_match(endpoint->path, hearing->target->decoded, '/');
    size_t fit = covers ? endpoint->specificity + 1 : 0;
    if (fit > hearing->fit) {
        hearing->governing = NULL;
        hearing->fit = fit;
        hearing->slash_allowed = false;
    }
    if (fit == hearing->fit && outranks(endpoint, hearing->governing))
        hearing->governing = endpoint;
    if (fit == hearing->fit && covers && endpoint->source->allow_encoded_slash)
        hearing->slash_allowed = true;

    if (covers && allows(endpoint, hearing->method, hearing->target))
        compiled_keep_first(&hearing->allowing, endpoint);

    const struct request_pattern *rule = find_deny_rule(endpoint, hearing->method, hearing->target);
    if (rule != NULL && outranks(endpoint, hearing->denying)) {
        hearing->denying = endpoint;
        hearing->deny_rule = rule;
    }
}

static struct policy_decision
conclude(const struct hearing *hearing)
{
    const struct compiled_endpoint *governing = hearing->governing;
    const struct compiled_endpoint *denying = hearing->denying;
    const char *method = hearing->method;
    const char *path = hearing->target->path;

    bool enforced = governing->enforced || (denying != NULL && denying->enforced);
    enum policy_verdict refusal = enforced ? POLICY_DENY : POLICY_AUDIT;
    const char *outcome = enforced ? "" : "; it passes, as the rule only audits";

    if (hearing->target->has_encoded_slash && !hearing->slash_allowed)
        return compiled_decision(POLICY_DENY, POLICY_INSPECT, governing,
                                 "%.200s has an encoded slash; to allow it, set "
                                 "\"allow_encoded_slash: true\" in rule %.100s",
                                 path, governing->rule->name);
    if (denying != NULL)
        return compiled_decision(refusal, POLICY_INSPECT, denying,
                                 "%.20s %.200s matches the deny rule %.20s %.100s of rule %.100s%s",
                                 method, path, hearing->deny_rule->method,
                                 hearing->deny_rule->written, denying->rule->name, outcome);
    if (hearing->allowing == NULL)
        return compiled_decision(
            refusal, POLICY_INSPECT, governing, "rule %.100s does not allow %.20s %.200s%s%s",
            governing->rule->name, method, path,
            hearing->target->n_parameters > 0 ? " with this query" : "", outcome);
    return compiled_decision(POLICY_ALLOW, POLICY_INSPECT, hearing->allowing,
                             "rule %.100s allows %.20s %.200s", hearing->allowing->rule->name,
                             method, path);
}

struct policy_decision
policy_decide_request(const struct compiled_policy *policy,
                      const struct policy_connection *connection, const char *method,
                      const struct target *target)
{
    struct hearing hearing = { .method = method, .target = target };

    compiled_match(policy, connection, hear, &hearing);
    if (hearing.governing == NULL)
        return policy_decide_connection(policy, connection);
    return conclude(&hearing);
}
