#include "egress/rules/settings.h"

#include "base/text.h"
#include "egress/rules/inference.h"
#include "egress/rules/secrets.h"
#include "proto/map.h"

struct settings settings;

static void
settings_free(struct settings *old)
{
    table_free(&old->credentials, NULL);
    arena_free(&old->arena);
}

static const struct compiled_policy *
compile(struct arena *arena, const Egress__Configure *source, struct error *error)
{
    SandboxPolicy nothing = SANDBOX_POLICY__INIT;
    struct table targets = { 0 };

    nothing.version = 1;
    for (size_t i = 0; i < source->n_binary_targets; i++)
        table_put(&targets, source->binary_targets[i]->key,
                  (char *)source->binary_targets[i]->value);

    const struct compiled_policy *policy =
        policy_compile(arena, source->policy ? source->policy : &nothing, &targets, error);
    table_free(&targets, NULL);
    return policy;
}

static bool
names_host(const SandboxPolicy *policy, const char *host)
{
    char normal[HOST_SIZE];
    struct error ignored;

    for (size_t i = 0; policy != NULL && i < policy->n_network_policies; i++) {
        const NetworkPolicyRule *rule = policy->network_policies[i]->value;

        for (size_t j = 0; j < rule->n_endpoints; j++) {
            if (host_normalize_pattern(rule->endpoints[j]->host, normal, &ignored) == 0 &&
                text_equal(normal, host))
                return true;
        }
    }
    return false;
}

static int
prepare(struct settings *next, struct error *error)
{
    const Egress__Configure *source = next->source;
    const Egress__InferenceRoute *route = source->inference;

    next->policy = compile(&next->arena, source, error);
    if (next->policy == NULL)
        return error_wrap(error, "policy");

    for (size_t i = 0; i < source->n_credentials; i++) {
        if (secrets_prepare(&next->arena, source->credentials[i], error) < 0)
            return error_wrap(error, "provider %s", source->credentials[i]->provider);
        table_put(&next->credentials, source->credentials[i]->placeholder, source->credentials[i]);
    }

    if (route == NULL)
        return 0;
    next->inference_needs_rule = route->rule_required || names_host(source->policy, INFERENCE_HOST);
    if (url_parse(&next->arena, route->base_url, strlen(route->base_url), &next->inference_url,
                  error) < 0)
        return error_wrap(error, "the base URL for inference");
    return 0;
}

int
settings_replace(const Egress__Configure *source, struct error *error)
{
    struct settings next = { 0 };

    next.source = wire_copy(source, &next.arena);
    if (prepare(&next, error) < 0) {
        settings_free(&next);
        return -1;
    }

    settings_free(&settings);
    settings = next;
    return 0;
}
