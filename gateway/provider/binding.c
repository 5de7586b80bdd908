#include "gateway/provider/binding.h"

#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/provider/profiles.h"
#include "gateway/provider/provider.h"
#include "policy/glob.h"
#include "proto/map.h"

static bool
binds(const NetworkEndpoint *endpoint, const Provider *provider)
{
    return endpoint->credential_binding != NULL &&
           text_equal(endpoint->credential_binding->provider, provider->metadata->name);
}

static bool
is_left_to_policy(const Provider *provider, const ProviderProfile *profile)
{
    if (MAP_GET(provider, config, PROVIDER_ENDPOINTS_KEY) != NULL)
        return false;
    return profile != NULL ? profile->n_endpoints == 0 : provider_type_of(provider)->is_bindable;
}

int
binding_endpoints(const Provider *provider, const SandboxPolicy *policy, struct arena *arena,
                  struct endpoints *endpoints, struct error *error)
{
    cleanup_buffer struct buffer chosen = { 0 };
    const ProviderProfile *profile;

    if (profile_of(provider, arena, &profile, error) < 0)
        return -1;

    if (is_left_to_policy(provider, profile)) {
        for (size_t i = 0; policy != NULL && i < policy->n_network_policies; i++) {
            const NetworkPolicyRule *rule = policy->network_policies[i]->value;

            for (size_t j = 0; j < rule->n_endpoints; j++) {
                if (binds(rule->endpoints[j], provider))
                    buffer_append(&chosen, &rule->endpoints[j], sizeof(void *));
            }
        }
        *endpoints = endpoints_of_rule((void *)chosen.data, chosen.size / sizeof(void *), arena);
        return 0;
    }

    if (profile == NULL || MAP_GET(provider, config, PROVIDER_ENDPOINTS_KEY) != NULL)
        return endpoints_parse(provider_type_endpoints(provider_type_of(provider), provider), arena,
                               endpoints, error);
    *endpoints = endpoints_of_rule(profile->endpoints, profile->n_endpoints, arena);
    return 0;
}

struct check {
    const SandboxPolicy *policy;
    const char *workspace;
    struct strings providers;
    struct arena *arena;
};

static int
check_binding(const struct check *check, const char *name, struct error *error)
{
    const ProviderProfile *profile;

    if (check->workspace == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "credential_binding is for a sandbox's own policy, not the global one");

    const struct provider *provider = provider_find(check->workspace, name);
    if (provider == NULL || !strings_contain(&check->providers, name))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "credential_binding names the provider \"%.256s\", which is not attached "
                         "to the sandbox",
                         name);
    if (profile_of(provider->description, check->arena, &profile, error) < 0)
        return -1;
    if (!is_left_to_policy(provider->description, profile))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "credential_binding is only for a provider whose profile has no "
                         "endpoints, such as aws; \"%s\" itself says where its secrets go",
                         name);
    return 0;
}

/* Paths are left to each request, since patterns of them cannot be compared. */
static bool
has_keys_for(const struct check *check, const char *name, const char *host, uint32_t port)
{
    const struct provider *provider = provider_find(check->workspace, name);
    struct endpoints places;
    struct error error;

    if (provider == NULL || MAP_GET(provider->description, credentials, PROVIDER_AWS_ID) == NULL ||
        MAP_GET(provider->description, credentials, PROVIDER_AWS_KEY) == NULL ||
        binding_endpoints(provider->description, check->policy, check->arena, &places, &error) < 0)
        return false;

    for (size_t i = 0; i < places.count; i++) {
        const Egress__CredentialEndpoint *place = places.items[i];

        if (place->port == port &&
            (text_equal(place->host, host) || glob_match(place->host, host, '.')))
            return true;
    }
    return false;
}

static int
check_keys(const struct check *check, const char *host, uint32_t port, struct error *error)
{
    for (size_t i = 0; i < check->providers.count; i++) {
        if (has_keys_for(check, check->providers.items[i], host, port))
            return 0;
    }
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "credential_signing needs an attached provider with " PROVIDER_AWS_ID
                     " and " PROVIDER_AWS_KEY " for %s port %u; name one of the type aws in "
                     "credential_binding",
                     host, port);
}

static int
check_endpoint(const struct check *check, const NetworkEndpoint *endpoint, struct error *error)
{
    if (endpoint->credential_binding != NULL &&
        check_binding(check, endpoint->credential_binding->provider, error) < 0)
        return -1;
    if (check->workspace == NULL || text_empty(endpoint->credential_signing))
        return 0;

    for (size_t i = 0; i < endpoint->n_ports; i++) {
        if (check_keys(check, endpoint->host, endpoint->ports[i], error) < 0)
            return -1;
    }
    return 0;
}

int
binding_check(const SandboxPolicy *policy, const char *workspace, struct strings providers,
              struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const struct check check = { policy, workspace, providers, &arena };

    for (size_t i = 0; policy != NULL && i < policy->n_network_policies; i++) {
        const NetworkPolicyRule *rule = policy->network_policies[i]->value;

        for (size_t j = 0; j < rule->n_endpoints; j++) {
            if (check_endpoint(&check, rule->endpoints[j], error) < 0)
                return error_wrap(error, "network_policies.%.100s.endpoints[%zu]",
                                  policy->network_policies[i]->key, j);
        }
    }
    return 0;
}
