/* What decide_request.c finds out about a request, and decide_calls.c goes on from. */
#pragma once

#include "policy/compiled.h"

struct hearing {
    const struct compiled_policy *policy;
    const struct policy_connection *connection;
    const char *method;
    const struct target *target;
    const struct policy_content *content;

    /* The endpoint whose path fits best, or else any: it says whether the outcome is enforced. */
    const struct compiled_endpoint *governing;
    size_t fit;
    bool slash_allowed;

    /* Of those that fit as well, the one whose protocol the request is read in; or NULL. */
    const struct compiled_endpoint *reader;
    bool has_graphql_messages;
    bool has_graphql_requests;
    const struct compiled_endpoint *signing;
    bool rewrites_body;
    bool rewrites_messages;

    /* By rules about HTTP's methods and paths. */
    const struct compiled_endpoint *allowing[PROTOCOL_COUNT];
    const struct compiled_endpoint *denying;
    const struct request_pattern *deny_rule;
};

/* Whether a deny rule's pattern matches the path as any server might read it. */
bool hearing_path_may_match(const char *pattern, const struct target *);

/* Among equals, one that enforces comes before one that audits. `other` may be NULL. */
bool hearing_outranks(const struct compiled_endpoint *, const struct compiled_endpoint *other);

/* A denial, or only an audit. `denying` is the endpoint whose deny rule matches, or NULL. */
struct policy_decision hearing_refuse(const struct hearing *,
                                      const struct compiled_endpoint *denying, const char *format,
                                      ...) PRINTF(3, 4);

/* Judges the calls in the content's body, in the reader's protocol. They may forbid rewriting. */
struct policy_decision hearing_decide_calls(const struct hearing *, struct policy_reading *);
