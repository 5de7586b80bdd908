/*
 * Decisions on a sandbox's outbound traffic. Whatever no rule allows is denied.
 *
 * A proxy asks in this order, and goes on only while the verdict is not POLICY_DENY:
 *
 *     policy_decide_lookup      before it answers a DNS query
 *     policy_decide_connection  before it resolves the host
 *     policy_decide_address     for each address, before it dials that one
 *     policy_decide_content     for each request that it reads, and as `reading` then asks
 *
 * No decision remembers another, so after a reload the same questions go to the new policy. None
 * changes anything, and only one on a body allocates. The cost grows with the endpoints that match
 * the host and port, and not with the rest of the policy.
 */
#pragma once

#include "base/table.h"
#include "policy/address.h"
#include "policy/policy.h"
#include "policy/target.h"

struct compiled_policy;

struct policy_connection {
    const char *host; /* from host_normalize */
    uint16_t port;

    /* As /proc/PID/exe shows them. A caller whose binary is NULL or "" is unknown, and denied. */
    const char *binary;
    const char *const *ancestors;
    size_t n_ancestors;
};

enum policy_verdict {
    POLICY_DENY,
    POLICY_AUDIT, /* a request that breaks rules which are not enforced: log it and let it pass */
    POLICY_ALLOW,
};

/* Where endpoints overlap, the later of these wins. */
enum policy_handling {
    POLICY_RELAY,   /* no request rules: may be tunnelled, or opened to put credentials in */
    POLICY_TUNNEL,  /* `tls: skip` or `protocol: tcp`: the bytes must pass untouched */
    POLICY_INSPECT, /* only HTTP may pass, and each request needs a decision */
};

/* A request beyond its method and target. */
struct policy_content {
    bool is_upgrade; /* to WebSocket */

    /* The question is about a message on the WebSocket that the request has opened. */
    bool is_message;
    bool is_binary;

    /* The whole body or message. While it is NULL, nothing below is looked at. */
    const struct slice *body;

    /* Headers: "" if absent, and joined by commas if repeated. */
    const char *type;
    const char *encoding;
    const char *mcp_method;
    const char *mcp_name;
    const char *mcp_version; /* or NULL, for one that the policy lists */
};

/* What more of an allowed request must be read. */
struct policy_reading {
    /* If not 0, the body or message decides: without it the verdict is only "so far". */
    size_t body_limit;
    const char *limit_key; /* of the policy, that raises the limit; or NULL */

    bool judges_messages;
    bool rewrites_body;
    bool rewrites_messages;
    const NetworkEndpoint *signing; /* says how the request is signed for AWS; or NULL */
};

#define POLICY_MAX_MESSAGE_SIZE (4 * MIB)
#define POLICY_TOO_LARGE "the body is too large to inspect: the limit is %zu bytes"

/* What a denial lacked, if one more rule would lift it. policy/proposal.h makes that rule. */
enum policy_gap {
    POLICY_GAP_NONE,
    POLICY_GAP_CONNECTION, /* a rule for the program, host and port */
    POLICY_GAP_REQUEST,    /* a REST rule for the method and path */
    POLICY_GAP_ADDRESS,    /* allowed_ips with the private address */
};

struct policy_decision {
    enum policy_verdict verdict;
    enum policy_handling handling; /* of the connection, if that is allowed */
    const char *rule;              /* a key of network_policies, or ""; in the policy's arena */
    enum policy_gap gap;
    struct policy_reading reading;
    char reason[512]; /* valid UTF-8 without control characters */
};

/* The binaries of a policy that may be links, each once, for someone to resolve in the sandbox. */
struct strings policy_binary_paths(struct arena *, const SandboxPolicy *);

/*
 * Validates the policy and prepares it for decisions; the result lives in the arena alone.
 * `targets`, which may be NULL, maps paths from policy_binary_paths to where they lead (char *).
 */
const struct compiled_policy *policy_compile(struct arena *, const SandboxPolicy *,
                                             const struct table *targets, struct error *);

/* Whether any caller may reach this host, from host_normalize, on any port. */
struct policy_decision policy_decide_lookup(const struct compiled_policy *, const char *host);

struct policy_decision policy_decide_connection(const struct compiled_policy *,
                                                const struct policy_connection *);

/* These two also deny whatever policy_decide_connection denies. */
struct policy_decision policy_decide_address(const struct compiled_policy *,
                                             const struct policy_connection *,
                                             const struct address *);

/* On a connection that is not POLICY_INSPECT, every request is allowed. */
struct policy_decision policy_decide_content(const struct compiled_policy *,
                                             const struct policy_connection *, const char *method,
                                             const struct target *, const struct policy_content *);
