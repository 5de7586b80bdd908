#include "gateway/provider/rules.h"

#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/provider/endpoints.h"
#include "gateway/provider/grant.h"
#include "gateway/provider/profiles.h"
#include "policy/policy.h"
#include "proto/wire.h"

typedef SandboxPolicy__NetworkPoliciesEntry rule_entry;

static const char *const reading_methods[] = { "GET", "HEAD", "OPTIONS" };
static const char *const writing_methods[] = { "POST", "PUT", "PATCH" };

static void
allow(NetworkEndpoint *endpoint, const char *method, const char *path, struct arena *arena)
{
    L7Rule *rule = wire_new(arena, &l7_rule__descriptor);

    rule->allow = wire_new(arena, &l7_allow__descriptor);
    rule->allow->method = method;
    rule->allow->path = path;
    endpoint->rules[endpoint->n_rules++] = rule;
}

static NetworkEndpoint *
make_endpoint(const Egress__CredentialEndpoint *place, const struct provider_type *type,
              struct arena *arena)
{
    NetworkEndpoint *endpoint = wire_new(arena, &network_endpoint__descriptor);
    const char *path = text_empty(place->path) ? "/**" : place->path;

    endpoint->host = place->host;
    endpoint->port = place->port;
    endpoint->protocol = "rest";
    if (type->signing_service != NULL) {
        endpoint->credential_signing = "sigv4";
        endpoint->signing_service = type->signing_service;
    }
    endpoint->enforcement = NETWORK_ENFORCEMENT_MODE__NETWORK_ENFORCEMENT_MODE_ENFORCE;
    endpoint->rules =
        arena_alloc(arena, COUNT(reading_methods) + COUNT(writing_methods), sizeof(L7Rule *));

    for (size_t i = 0; i < COUNT(reading_methods); i++)
        allow(endpoint, reading_methods[i], path, arena);
    for (size_t i = 0; !type->only_reads && i < COUNT(writing_methods); i++)
        allow(endpoint, writing_methods[i], path, arena);

    /* git fetches with a POST. */
    if (type->only_reads && text_ends_with(path, "/**"))
        allow(endpoint, "POST", arena_printf(arena, "%s/git-upload-pack", path), arena);
    return endpoint;
}

NetworkPolicyRule *
rules_of_type(const struct provider_type *type, const char *endpoints, struct arena *arena)
{
    NetworkPolicyRule *rule = wire_new(arena, &network_policy_rule__descriptor);
    struct endpoints places;
    struct error error;

    if (endpoints_parse(endpoints, arena, &places, &error) < 0)
        return rule;

    rule->endpoints = arena_alloc(arena, places.count, sizeof(NetworkEndpoint *));
    for (size_t i = 0; i < places.count; i++)
        rule->endpoints[rule->n_endpoints++] = make_endpoint(places.items[i], type, arena);

    struct strings programs = text_split(arena, type->programs == NULL ? "" : type->programs, ',');
    rule->binaries = arena_alloc(arena, programs.count, sizeof(NetworkBinary *));
    for (; rule->n_binaries < programs.count; rule->n_binaries++) {
        rule->binaries[rule->n_binaries] = wire_new(arena, &network_binary__descriptor);
        rule->binaries[rule->n_binaries]->path = programs.items[rule->n_binaries];
    }
    return rule;
}

/* In canonical form. NULL if it allows nothing, or no policy may hold it, as with a loopback. */
static rule_entry *
make_entry(const struct provider *provider, struct arena *arena)
{
    const struct provider_type *type = provider_type_of(provider->description);
    NetworkPolicyRule *rule =
        rules_of_type(type, provider_type_endpoints(type, provider->description), arena);
    const ProviderProfile *profile;
    struct error error;

    if (profile_of(provider->description, arena, &profile, &error) < 0)
        return NULL;
    if (profile != NULL) {
        rule->endpoints = profile->endpoints;
        rule->n_endpoints = profile->n_endpoints;
        rule->binaries = profile->binaries;
        rule->n_binaries = profile->n_binaries;
    }
    if (rule->n_endpoints == 0 || rule->n_binaries == 0)
        return NULL;

    rule->name = arena_printf(arena, POLICY_PROVIDER_PREFIX "%s", provider->name);
    const SandboxPolicy *accepted = policy_accept(arena, policy_of_rule(arena, rule), NULL, &error);
    return accepted == NULL ? NULL : accepted->network_policies[0];
}

void
rules_add_providers(const struct sandbox *sandbox, SandboxPolicy *policy, struct arena *arena)
{
    struct strings names = grant_attached(sandbox);
    rule_entry **entries =
        arena_alloc(arena, policy->n_network_policies + names.count, sizeof(rule_entry *));

    for (size_t i = 0; i < policy->n_network_policies; i++)
        entries[i] = policy->network_policies[i];
    policy->network_policies = entries;

    for (size_t i = 0; i < names.count; i++) {
        const struct provider *provider = provider_find(sandbox->workspace, names.items[i]);
        rule_entry *entry = provider == NULL ? NULL : make_entry(provider, arena);

        if (entry != NULL)
            entries[policy->n_network_policies++] = entry;
    }
}
