/* Decisions on names, connections and addresses. */
#include "base/text.h"
#include "policy/compiled.h"

/* etcd, the Kubernetes API and the kubelet. */
static const uint16_t control_plane_ports[] = { 2379, 2380, 6443, 10250, 10255 };

static const char unvouched[] =
    "a private address: name the host exactly, or list the address in allowed_ips";

struct matching {
    const struct policy_connection *connection;
    compiled_visitor *visit;
    void *context;
    struct compiled_matches matches;
};

/* The first endpoint that has each opinion of an address. */
struct address_opinions {
    const struct address *address;
    const struct compiled_endpoint *excluding;
    const struct compiled_endpoint
        *vouching; /* by its allowed_ips, or by naming the host exactly */
};

struct policy_decision
compiled_decision(enum policy_verdict verdict, enum policy_handling handling,
                  const struct compiled_endpoint *endpoint, const char *format, ...)
{
    struct policy_decision decision = {
        .verdict = verdict,
        .handling = handling,
        .rule = endpoint != NULL ? endpoint->rule->name : "",
    };
    char reason[sizeof(decision.reason)];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);

    text_escape(decision.reason, sizeof(decision.reason), reason);
    return decision;
}

struct policy_decision
compiled_lacking(enum policy_gap gap, struct policy_decision decision)
{
    if (decision.verdict == POLICY_DENY)
        decision.gap = gap;
    return decision;
}

void
compiled_keep_first(const struct compiled_endpoint **first, const struct compiled_endpoint *other)
{
    if (*first == NULL || other->order < (*first)->order)
        *first = other;
}

static bool
rule_has_caller(const struct compiled_rule *rule, const struct policy_connection *connection)
{
    if (text_empty(connection->binary))
        return false;
    if (compiled_rule_has_binary(rule, connection->binary))
        return true;

    for (size_t i = 0; i < connection->n_ancestors; i++) {
        if (compiled_rule_has_binary(rule, connection->ancestors[i]))
            return true;
    }
    return false;
}

static void
match_caller(const void *item, void *context)
{
    const struct compiled_endpoint *endpoint = item;
    struct matching *matching = context;
    struct compiled_matches *matches = &matching->matches;

    if (!rule_has_caller(endpoint->rule, matching->connection)) {
        compiled_keep_first(&matches->near_miss, endpoint);
        return;
    }

    compiled_keep_first(&matches->first, endpoint);
    matches->handling = MAX(matches->handling, endpoint->handling);
    if (matching->visit != NULL)
        matching->visit(endpoint, matching->context);
}

struct compiled_matches
compiled_match(const struct compiled_policy *policy, const struct policy_connection *connection,
               compiled_visitor *visit, void *context)
{
    struct matching matching = { .connection = connection, .visit = visit, .context = context };
    const char *host = connection->host;

    if (connection->port == COMPILED_LOOKUP_PORT)
        return matching.matches;

    /* An endpoint without a host must not lend its request rules to hosts that have their own. */
    host_index_visit(&policy->named, host, connection->port, match_caller, &matching);
    if (matching.matches.first == NULL)
        host_index_visit(&policy->hostless, host, connection->port, match_caller, &matching);
    return matching.matches;
}

static void
match_any(const void *item, void *first)
{
    compiled_keep_first(first, item);
}

struct policy_decision
policy_decide_lookup(const struct compiled_policy *policy, const char *host)
{
    const struct compiled_endpoint *first = NULL;

    host_index_visit(&policy->named, host, COMPILED_LOOKUP_PORT, match_any, &first);
    if (first == NULL)
        host_index_visit(&policy->hostless, host, COMPILED_LOOKUP_PORT, match_any, &first);

    if (first == NULL)
        return compiled_decision(POLICY_DENY, POLICY_RELAY, NULL, "no rule allows %s", host);
    return compiled_decision(POLICY_ALLOW, POLICY_RELAY, first, "rule %.100s covers %s",
                             first->rule->name, host);
}

static struct policy_decision
decide_connection(const struct compiled_policy *policy, const struct policy_connection *connection)
{
    struct compiled_matches matches = compiled_match(policy, connection, NULL, NULL);
    const char *host = connection->host;
    unsigned port = connection->port;

    if (matches.first != NULL)
        return compiled_decision(POLICY_ALLOW, matches.handling, matches.first,
                                 "rule %.100s lets %.200s reach %s port %u",
                                 matches.first->rule->name, connection->binary, host, port);

    if (matches.near_miss == NULL)
        return compiled_decision(POLICY_DENY, POLICY_RELAY, NULL, "no rule allows %s port %u", host,
                                 port);
    if (text_empty(connection->binary))
        return compiled_decision(POLICY_DENY, POLICY_RELAY, matches.near_miss,
                                 "the program that calls %s port %u is unknown", host, port);
    return compiled_decision(POLICY_DENY, POLICY_RELAY, matches.near_miss,
                             "rule %.100s allows %s port %u, but its binaries include neither "
                             "%.200s nor a program that started it",
                             matches.near_miss->rule->name, host, port, connection->binary);
}

struct policy_decision
policy_decide_connection(const struct compiled_policy *policy,
                         const struct policy_connection *connection)
{
    return compiled_lacking(POLICY_GAP_CONNECTION, decide_connection(policy, connection));
}

static void
ask_about_address(const struct compiled_endpoint *endpoint, void *context)
{
    struct address_opinions *opinions = context;
    size_t n_ranges = endpoint->source->n_allowed_ips;
    bool listed = false;

    for (size_t i = 0; !listed && i < n_ranges; i++)
        listed = address_range_contains(&endpoint->ranges[i], opinions->address);

    if (n_ranges > 0 && !listed)
        compiled_keep_first(&opinions->excluding, endpoint);
    else if (listed || endpoint->exact_host)
        compiled_keep_first(&opinions->vouching, endpoint);
}

static bool
is_control_plane(uint16_t port)
{
    for (size_t i = 0; i < COUNT(control_plane_ports); i++) {
        if (port == control_plane_ports[i])
            return true;
    }
    return false;
}

/* What is wrong with the address, as the end of a sentence, or NULL. */
static const char *
objection(const struct address_opinions *opinions, uint16_t port)
{
    enum address_class class = address_classify(opinions->address);

    if (class == ADDRESS_FORBIDDEN)
        return "a loopback, link-local or other special address that no policy opens";
    if (opinions->excluding != NULL)
        return "which is not in the rule's allowed_ips";
    if (class == ADDRESS_PRIVATE && is_control_plane(port))
        return "a private address, where no policy opens the ports of etcd and Kubernetes";
    if (class == ADDRESS_PRIVATE && opinions->vouching == NULL)
        return unvouched;
    return NULL;
}

struct policy_decision
policy_decide_address(const struct compiled_policy *policy,
                      const struct policy_connection *connection, const struct address *address)
{
    struct address_opinions opinions = { .address = address };
    struct compiled_matches matches =
        compiled_match(policy, connection, ask_about_address, &opinions);
    char text[ADDRESS_TEXT_SIZE];

    if (matches.first == NULL)
        return policy_decide_connection(policy, connection);

    address_format(address, text);
    const char *why = objection(&opinions, connection->port);
    if (why != NULL)
        return compiled_lacking(
            why == unvouched ? POLICY_GAP_ADDRESS : POLICY_GAP_NONE,
            compiled_decision(POLICY_DENY, matches.handling,
                              opinions.excluding != NULL ? opinions.excluding : matches.first,
                              "%s is at %s, %s", connection->host, text, why));

    const struct compiled_endpoint *deciding =
        opinions.vouching ? opinions.vouching : matches.first;
    return compiled_decision(POLICY_ALLOW, matches.handling, deciding,
                             "rule %.100s allows %s at %s", deciding->rule->name, connection->host,
                             text);
}
