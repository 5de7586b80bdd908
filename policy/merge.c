/* UpdateConfig's operations, applied in turn to a copy of the policy. */
#include <assert.h>

#include "base/text.h"
#include "policy/canonical.h"
#include "policy/host.h"
#include "policy/merge_rule.h"
#include "policy/policy.h"
#include "policy/protocol.h"
#include "policy/validate.h"
#include "proto/wire.h"

#define MERGE_MAX_OPERATIONS 256

/* Merging copies what it changes, so a short request could otherwise take a great deal. */
#define MERGE_MAX_MEMORY (64 * MIB)

typedef SandboxPolicy__NetworkPoliciesEntry RuleEntry;

static RuleEntry *
find_rule(const SandboxPolicy *policy, const char *name)
{
    for (size_t i = 0; i < policy->n_network_policies; i++) {
        if (text_equal(policy->network_policies[i]->key, name))
            return policy->network_policies[i];
    }
    return NULL;
}

/* The array has room for a rule from each operation. */
static void
append_rule(SandboxPolicy *policy, const char *name, NetworkPolicyRule *rule, struct arena *arena)
{
    RuleEntry *entry = wire_new(arena, &sandbox_policy__network_policies_entry__descriptor);

    entry->key = name;
    entry->value = rule;
    policy->network_policies[policy->n_network_policies++] = entry;
}

static void
drop_rule(SandboxPolicy *policy, const RuleEntry *entry)
{
    size_t kept = 0;

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        if (policy->network_policies[i] != entry)
            policy->network_policies[kept++] = policy->network_policies[i];
    }
    policy->n_network_policies = kept;
}

static RuleEntry *
find_overlapping_rule(const SandboxPolicy *policy, const NetworkPolicyRule *rule)
{
    for (size_t i = 0; i < policy->n_network_policies; i++) {
        if (merge_rules_overlap(policy->network_policies[i]->value, rule))
            return policy->network_policies[i];
    }
    return NULL;
}

/* Joins the rule of that name; or else one for the same endpoint, if that grants nothing extra. */
static int
add_rule(SandboxPolicy *policy, const AddNetworkRule *operation, const struct place *place)
{
    struct arena *arena = place->review->arena;
    const char *name = operation->rule_name;

    if (text_empty(name) || operation->rule == NULL || operation->rule->n_endpoints == 0)
        return place_refuse(place, "a new rule needs a name and an endpoint");
    if (validate_fields(operation->rule, place) < 0)
        return -1;

    NetworkPolicyRule *rule = canonical_rule(arena, name, operation->rule);
    RuleEntry *entry = find_rule(policy, name);
    if (entry != NULL) {
        entry->value = merge_rules(entry->value, rule, place);
        return entry->value != NULL ? 0 : -1;
    }

    struct error ignored;
    struct review trial = { .arena = arena, .error = &ignored };
    entry = find_overlapping_rule(policy, rule);
    if (entry != NULL && merge_rules(entry->value, rule, PLACE_ROOT(&trial)) != NULL) {
        entry->value = merge_rules(entry->value, rule, place);
        return 0;
    }

    if (entry != NULL)
        place_warn(place, "%s stays apart from the rule %s, since joining them would allow more",
                   name, entry->key);
    append_rule(policy, name, rule, arena);
    return 0;
}

static int
normalize_host(const char *text, char host[HOST_SIZE], const struct place *place)
{
    struct error cause;

    if (host_normalize_pattern(text, host, &cause) < 0)
        return place_refuse(place, "%s", cause.message);
    return 0;
}

/* Returns whether the rule had the port. An endpoint goes with its last port. */
static bool
remove_port(NetworkPolicyRule *rule, const char *host, uint32_t port)
{
    bool removed = false;
    size_t kept = 0;

    for (size_t i = 0; i < rule->n_endpoints; i++) {
        NetworkEndpoint *endpoint = rule->endpoints[i];

        if (text_equal(endpoint->host, host) && canonical_has_port(endpoint, port)) {
            size_t index = 0;

            while (endpoint->ports[index] != port)
                index++;
            endpoint->ports[index] = endpoint->ports[endpoint->n_ports - 1];
            canonical_set_ports(endpoint, endpoint->ports, endpoint->n_ports - 1);
            removed = true;
            if (endpoint->n_ports == 0)
                continue;
        }
        rule->endpoints[kept++] = endpoint;
    }
    rule->n_endpoints = kept;
    return removed;
}

static int
remove_endpoint(SandboxPolicy *policy, const RemoveNetworkEndpoint *operation,
                const struct place *place)
{
    char host[HOST_SIZE];
    bool found = false;

    if (normalize_host(operation->host, host, place) < 0)
        return -1;

    for (size_t i = policy->n_network_policies; i-- > 0;) {
        RuleEntry *entry = policy->network_policies[i];

        if (!text_empty(operation->rule_name) && !text_equal(entry->key, operation->rule_name))
            continue;
        if (!remove_port(entry->value, host, operation->port))
            continue;

        found = true;
        if (entry->value->n_endpoints == 0)
            drop_rule(policy, entry);
    }

    if (!found)
        place_warn(place, "there is no endpoint %s:%u to remove", host, operation->port);
    return 0;
}

static int
remove_rule(SandboxPolicy *policy, const RemoveNetworkRule *operation, const struct place *place)
{
    const RuleEntry *entry = find_rule(policy, operation->rule_name);

    if (entry == NULL)
        place_warn(place, "there is no rule \"%s\" to remove", operation->rule_name);
    else
        drop_rule(policy, entry);
    return 0;
}

static int
remove_binary(SandboxPolicy *policy, const RemoveNetworkBinary *operation,
              const struct place *place)
{
    const RuleEntry *entry = find_rule(policy, operation->rule_name);
    size_t count = entry != NULL ? entry->value->n_binaries : 0;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (!text_equal(entry->value->binaries[i]->path, operation->binary_path))
            entry->value->binaries[kept++] = entry->value->binaries[i];
    }

    if (kept == count)
        place_warn(place, "no rule \"%s\" has the binary %s", operation->rule_name,
                   operation->binary_path);
    else if (kept == 0)
        drop_rule(policy, entry);
    else
        entry->value->n_binaries = kept;
    return 0;
}

static bool
is_target(const NetworkEndpoint *endpoint, const char *host, const L7RuleTarget *target)
{
    if (!text_equal(endpoint->host, host))
        return false;
    if (target->optional_path_case != 0 && !text_equal(endpoint->path, target->path))
        return false;

    for (size_t i = 0; i < target->n_ports; i++) {
        if (!canonical_has_port(endpoint, target->ports[i]))
            return false;
    }
    return true;
}

/* A target that names its rule or its binaries states whom the change reaches, and must be right.
 */
static int
check_scope(const L7RuleTarget *target, const RuleEntry *owner, const NetworkEndpoint *endpoint,
            const struct place *place)
{
    const NetworkPolicyRule *rule = owner->value;
    NetworkPolicyRule stated = NETWORK_POLICY_RULE__INIT;

    stated.binaries = target->binaries;
    stated.n_binaries = target->n_binaries;
    if (target->any_binary && target->n_binaries > 0)
        return place_refuse(place, "give either binaries or any_binary");
    if (text_empty(target->rule_name) && target->n_binaries == 0 && !target->any_binary)
        return 0;

    if (!text_empty(target->rule_name) && target->n_ports != endpoint->n_ports)
        return place_refuse(place, "the change reaches %zu ports of %s; name each once",
                            endpoint->n_ports, endpoint->host);
    if (!merge_has_binaries(&stated, rule) || !merge_has_binaries(rule, &stated))
        return place_refuse(
            place, "the change reaches every binary of the rule %s; name just those", owner->key);
    return 0;
}

static int
find_target(const SandboxPolicy *policy, const L7RuleTarget *target, NetworkEndpoint **found,
            const struct place *place)
{
    const RuleEntry *owner = NULL;
    char host[HOST_SIZE];

    if (normalize_host(target->host, host, place) < 0)
        return -1;

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        const RuleEntry *entry = policy->network_policies[i];

        if (!text_empty(target->rule_name) && !text_equal(entry->key, target->rule_name))
            continue;

        for (size_t j = 0; j < entry->value->n_endpoints; j++) {
            if (!is_target(entry->value->endpoints[j], host, target))
                continue;
            if (owner != NULL)
                return place_refuse(place,
                                    "%s:%u is more than one endpoint, in the rules %s and %s; set "
                                    "the whole policy instead",
                                    host, target->ports[0], owner->key, entry->key);
            owner = entry;
            *found = entry->value->endpoints[j];
        }
    }

    if (owner == NULL)
        return place_refuse(place, "the policy has no endpoint %s:%u; add it first", host,
                            target->ports[0]);
    return check_scope(target, owner, *found, place);
}

/* `additions` is an endpoint that has nothing but the rules to add. */
static int
add_request_rules(SandboxPolicy *policy, const L7RuleTarget *target, NetworkEndpoint *additions,
                  const struct place *place)
{
    NetworkPolicyRule carrier = NETWORK_POLICY_RULE__INIT;
    NetworkEndpoint *endpoint = NULL;

    if (target == NULL || target->n_ports == 0 || additions->n_rules + additions->n_deny_rules == 0)
        return place_refuse(place, "needs a host, a port and at least one rule");
    if (validate_fields(additions, place) < 0 || find_target(policy, target, &endpoint, place) < 0)
        return -1;

    assert(endpoint != NULL); /* The analyzer cannot see that a refusal is -1. */
    if (protocol_of(endpoint) < PROTOCOL_REST)
        return place_refuse(place, "%s:%u is not inspected; give it the protocol rest first",
                            endpoint->host, target->ports[0]);

    additions->protocol = endpoint->protocol;
    carrier.endpoints = &additions;
    carrier.n_endpoints = 1;
    merge_request_rules(endpoint, canonical_rule(place->review->arena, "", &carrier)->endpoints[0],
                        place);
    return 0;
}

static int
apply(SandboxPolicy *policy, const PolicyMergeOperation *operation, const struct place *place)
{
    NetworkEndpoint additions = NETWORK_ENDPOINT__INIT;

    if (place->review->arena->size > MERGE_MAX_MEMORY)
        return place_refuse(place, "the update is too large; set the whole policy instead");

    switch (operation->operation_case) {
    case POLICY_MERGE_OPERATION__OPERATION_ADD_RULE:
        return add_rule(policy, operation->add_rule, place);
    case POLICY_MERGE_OPERATION__OPERATION_REMOVE_ENDPOINT:
        return remove_endpoint(policy, operation->remove_endpoint, place);
    case POLICY_MERGE_OPERATION__OPERATION_REMOVE_RULE:
        return remove_rule(policy, operation->remove_rule, place);
    case POLICY_MERGE_OPERATION__OPERATION_REMOVE_BINARY:
        return remove_binary(policy, operation->remove_binary, place);
    case POLICY_MERGE_OPERATION__OPERATION_ADD_ALLOW_RULES:
        additions.rules = operation->add_allow_rules->rules;
        additions.n_rules = operation->add_allow_rules->n_rules;
        return add_request_rules(policy, operation->add_allow_rules->target, &additions, place);
    case POLICY_MERGE_OPERATION__OPERATION_ADD_DENY_RULES:
        additions.deny_rules = operation->add_deny_rules->deny_rules;
        additions.n_deny_rules = operation->add_deny_rules->n_deny_rules;
        return add_request_rules(policy, operation->add_deny_rules->target, &additions, place);
    default:
        return place_refuse(place, "is empty, or an operation that Nacre does not know");
    }
}

SandboxPolicy *
policy_merge(struct arena *arena, const SandboxPolicy *current,
             PolicyMergeOperation *const *operations, size_t count, struct strings *warnings,
             struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    struct strings remarks = { 0 };
    struct review review = { &scratch, NULL, &remarks, error };
    const struct place *list = PLACE_KEY(PLACE_ROOT(&review), "merge_operations");

    if (count > MERGE_MAX_OPERATIONS) {
        place_refuse(list, "has %zu items; the limit is %d", count, MERGE_MAX_OPERATIONS);
        return NULL;
    }

    SandboxPolicy *policy = canonical_policy(&scratch, current);
    RuleEntry **entries = arena_alloc(&scratch, policy->n_network_policies + count, sizeof(void *));
    for (size_t i = 0; i < policy->n_network_policies; i++)
        entries[i] = policy->network_policies[i];
    policy->network_policies = entries;

    for (size_t i = 0; i < count; i++) {
        if (apply(policy, operations[i], PLACE_ITEM(list, i)) < 0)
            return NULL;
    }

    for (size_t i = 0; warnings != NULL && i < remarks.count; i++)
        strings_add(warnings, arena, arena_strdup(arena, remarks.items[i]));
    return policy_accept(arena, policy, warnings, error);
}
