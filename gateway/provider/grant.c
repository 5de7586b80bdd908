#include "gateway/provider/grant.h"

#include "base/table.h"
#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/provider/binding.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/profiles.h"
#include "gateway/provider/route.h"

#define cleanup_owners CLEANUP(free_owners)

/* A table from each variable to the name of the provider that sets it. */
static void
free_owners(struct table *owners)
{
    table_free(owners, NULL);
}

static int
claim_variables(struct table *owners, const Provider *provider, struct error *error)
{
    const char *name = provider->metadata->name;

    for (size_t i = 0; i < provider->n_credentials; i++) {
        const char *variable = provider->credentials[i]->key;
        const char *other = table_put(owners, variable, (void *)name);

        if (other != NULL && !text_equal(other, name))
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "providers \"%s\" and \"%s\" both set %s, so one sandbox cannot have "
                             "both",
                             other, name, variable);
    }
    return 0;
}

int
grant_check(const char *workspace, const char *const *names, size_t count, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_owners struct table owners = { 0 };

    if (count > GRANT_MAX_PROVIDERS)
        return error_invalid(error, "spec.providers", "over the limit of %d providers",
                             GRANT_MAX_PROVIDERS);

    for (size_t i = 0; i < count; i++) {
        const struct provider *provider = provider_find(workspace, names[i]);
        const ProviderProfile *profile;

        if (provider == NULL || provider->leaving)
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "provider \"%.256s\" not found; create it with `openshell provider "
                             "create`",
                             names[i]);
        if (provider_unseal(provider, &arena, error) == NULL ||
            profile_of(provider->description, &arena, &profile, error) < 0 ||
            claim_variables(&owners, provider->description, error) < 0)
            return -1;
    }
    return 0;
}

int
grant_accept(const char *workspace, SandboxSpec *spec, struct arena *arena, struct error *error)
{
    struct strings names = { 0 };

    if (grant_check(workspace, spec->providers, spec->n_providers, error) < 0)
        return -1;

    for (size_t i = 0; i < spec->n_providers; i++) {
        if (!strings_contain(&names, spec->providers[i]))
            strings_add(&names, arena, spec->providers[i]);
    }
    spec->providers = names.items;
    spec->n_providers = names.count;
    return binding_check(spec->policy, workspace, names, error);
}

struct strings
grant_attached(const struct sandbox *sandbox)
{
    const SandboxSpec *spec = sandbox->record->spec;

    return (struct strings){ .items = spec->providers, .count = spec->n_providers };
}

struct sandbox *
grant_next_holder(const struct sandbox *after, const char *workspace, const char *name)
{
    for (struct sandbox *sandbox = sandbox_next(after); sandbox; sandbox = sandbox_next(sandbox)) {
        struct strings names = grant_attached(sandbox);

        if (strings_contain(&names, name) && text_equal(sandbox->workspace, workspace))
            return sandbox;
    }
    return NULL;
}

static int
check_beside_others(const Provider *draft, const struct sandbox *sandbox, struct error *error)
{
    cleanup_owners struct table owners = { 0 };
    struct strings names = grant_attached(sandbox);

    for (size_t i = 0; i < names.count; i++) {
        const struct provider *stored = provider_find(sandbox->workspace, names.items[i]);
        bool is_draft = text_equal(names.items[i], draft->metadata->name);

        if (stored != NULL &&
            claim_variables(&owners, is_draft ? draft : stored->description, error) < 0)
            return error_wrap(error, "sandbox \"%s\"", sandbox->name);
    }
    return 0;
}

int
grant_check_update(const Provider *draft, struct error *error)
{
    const ObjectMeta *metadata = draft->metadata;

    for (const struct sandbox *sandbox = NULL;
         (sandbox = grant_next_holder(sandbox, metadata->workspace, metadata->name));) {
        if (check_beside_others(draft, sandbox, error) < 0)
            return -1;
    }
    return 0;
}

void
grant_add_placeholders(const struct sandbox *sandbox, Link__Exec *exec, struct arena *arena)
{
    struct strings names = grant_attached(sandbox);
    struct strings environment = { 0 };

    if (exec == NULL || names.count == 0)
        return;

    for (size_t i = 0; i < names.count; i++) {
        const struct provider *provider = provider_find(sandbox->workspace, names.items[i]);

        for (size_t j = 0; provider != NULL && j < provider->description->n_credentials; j++) {
            const char *variable = provider->description->credentials[j]->key;

            strings_add(&environment, arena,
                        arena_printf(arena, "%s=" GRANT_PLACEHOLDER "%s", variable, variable));
        }
    }

    for (size_t i = 0; i < exec->n_environment; i++)
        strings_add(&environment, arena, exec->environment[i]);
    exec->environment = environment.items;
    exec->n_environment = environment.count;
}

/* AWS repeats a request's headers in its errors, so a key that was put in one could be read. */
static bool
is_signing_key(const Provider *provider, const char *variable)
{
    struct error unknown;
    const struct provider_type *type = provider_type_find(provider->type, &unknown);

    return text_equal(variable, PROVIDER_AWS_KEY) &&
           (type == NULL || type->is_bindable || type->signing_service != NULL);
}

static int
add_credentials(const struct provider *sealed, struct table *owners, Egress__Configure *configure,
                struct arena *arena, struct error *error)
{
    const Provider *provider = provider_unseal(sealed, arena, error);
    struct endpoints endpoints;

    if (provider == NULL || claim_variables(owners, provider, error) < 0 ||
        binding_endpoints(provider, configure->policy, arena, &endpoints, error) < 0)
        return -1;

    for (size_t i = 0; i < provider->n_credentials; i++) {
        Egress__Credential *credential = wire_new(arena, &egress__credential__descriptor);
        const char *variable = provider->credentials[i]->key;

        credential->placeholder = arena_printf(arena, GRANT_PLACEHOLDER "%s", variable);
        credential->secret = provider->credentials[i]->value;
        credential->endpoints = endpoints.items;
        credential->n_endpoints = endpoints.count;
        credential->provider = provider->metadata->name;
        credential->expires_ms = draft_expiry_ms(provider, variable);
        credential->only_signs = is_signing_key(provider, variable);
        configure->credentials[configure->n_credentials++] = credential;
    }
    return 0;
}

void
grant_add_secrets(struct sandbox *sandbox, Egress__Configure *configure, struct arena *arena)
{
    cleanup_owners struct table owners = { 0 };
    const RouteRecord *route = route_find(sandbox->workspace, ROUTE_LOCAL);
    struct strings names = grant_attached(sandbox);
    struct error error;

    configure->credentials =
        arena_alloc(arena, names.count * DRAFT_MAX_CREDENTIALS, sizeof(Egress__Credential *));

    for (size_t i = 0; i < names.count; i++) {
        const struct provider *provider = provider_find(sandbox->workspace, names.items[i]);

        if (provider != NULL && add_credentials(provider, &owners, configure, arena, &error) < 0)
            sandbox_log(sandbox, LOG_LEVEL_ERROR, "provider %s cannot be used: %s", provider->name,
                        error.message);
    }

    if (route != NULL &&
        (configure->inference = route_resolve(sandbox->workspace, route, arena, &error)) == NULL)
        sandbox_log(sandbox, LOG_LEVEL_WARN, ROUTE_LOCAL " leads nowhere: %s", error.message);
}
