/* What compile.c makes and the decisions read. */
#pragma once

#include "policy/decide.h"
#include "policy/host_index.h"
#include "policy/protocol.h"

/* Beside its own ports, an endpoint is filed under this one, for DNS. */
#define COMPILED_LOOKUP_PORT 0

struct compiled_rule {
    const char *name;
    struct strings binaries; /* with the targets of links; sorted */
    struct strings binary_patterns;
};

struct query_pattern {
    const char *name;
    const char *const *values;
    size_t n_values;
};

struct request_pattern {
    const char *method;
    const char *path;    /* from target_decode_pattern */
    const char *written; /* the path as the policy has it */
    struct query_pattern *query;
    size_t n_query;
};

/* A list that is empty matches everything. */
struct call_pattern {
    const char *method;       /* or the type of a GraphQL operation */
    const char *const *names; /* of the tool or the operation */
    size_t n_names;
    const char *const *fields;
    size_t n_fields;
};

struct call_patterns {
    struct call_pattern *items;
    size_t count;
};

struct compiled_endpoint {
    const struct compiled_rule *rule;
    const NetworkEndpoint *source;
    size_t order; /* in the canonical policy: the first of equals names a decision */

    enum policy_handling handling;
    enum protocol protocol;
    bool exact_host; /* and a person wrote it */
    bool enforced;
    struct address_range *ranges; /* source->n_allowed_ips of them */

    const char *path;   /* from target_decode_pattern */
    size_t specificity; /* how much of the path is not wildcards */
    const char *lower_path;
    struct request_pattern *allowed;
    size_t n_allowed;
    struct request_pattern *denied;
    size_t n_denied;
    struct call_patterns allowed_calls;
    struct call_patterns denied_calls;
};

struct compiled_policy {
    struct host_index named;
    struct host_index hostless;
};

/* The endpoints for a connection's host and port. */
struct compiled_matches {
    const struct compiled_endpoint *first;     /* that the caller may use, or NULL */
    const struct compiled_endpoint *near_miss; /* the first that is for other binaries, or NULL */
    enum policy_handling handling;
};

typedef void compiled_visitor(const struct compiled_endpoint *, void *context);

/* Shows the visitor, if there is one, each endpoint that the caller may use, in no order. */
struct compiled_matches compiled_match(const struct compiled_policy *,
                                       const struct policy_connection *, compiled_visitor *,
                                       void *context);

/* Keeps in *first whichever endpoint comes first in the policy. */
void compiled_keep_first(const struct compiled_endpoint **first, const struct compiled_endpoint *);

bool compiled_rule_has_binary(const struct compiled_rule *, const char *path);

/* The decision, with the gap if it is a denial. */
struct policy_decision compiled_lacking(enum policy_gap, struct policy_decision);

/* `endpoint`, which may be NULL, names the rule. */
struct policy_decision compiled_decision(enum policy_verdict, enum policy_handling,
                                         const struct compiled_endpoint *endpoint,
                                         const char *format, ...) PRINTF(4, 5);
