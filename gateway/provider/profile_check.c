#include "gateway/provider/profile_check.h"

#include "base/text.h"
#include "config/provider_types.h"
#include "drivers/http.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/endpoints.h"
#include "policy/policy.h"
#include "proto/time.h"

#define STRATEGY(name) \
    PROVIDER_CREDENTIAL_REFRESH_STRATEGY__PROVIDER_CREDENTIAL_REFRESH_STRATEGY_##name

#define RULE_PATH "network_policies.profile."

static bool
has_variable(const ProviderProfileCredential *credential, const char *variable)
{
    struct strings variables = { .items = credential->env_vars, .count = credential->n_env_vars };

    return strings_contain(&variables, variable);
}

const ProviderProfileCredential *
profile_credential(const ProviderProfile *profile, const char *key)
{
    const ProviderProfileCredential *named = NULL;

    for (size_t i = 0; i < profile->n_credentials; i++) {
        if (has_variable(profile->credentials[i], key))
            return profile->credentials[i];
        if (named == NULL && text_equal(profile->credentials[i]->name, key))
            named = profile->credentials[i];
    }
    return named;
}

bool
profile_strategy_mints(ProviderCredentialRefreshStrategy strategy)
{
    return strategy == STRATEGY(OAUTH2_REFRESH_TOKEN) ||
           strategy == STRATEGY(OAUTH2_CLIENT_CREDENTIALS);
}

int
profile_check_strategy(ProviderCredentialRefreshStrategy strategy, struct error *error)
{
    if (strategy == STRATEGY(GOOGLE_SERVICE_ACCOUNT_JWT) ||
        strategy == STRATEGY(AWS_STS_ASSUME_ROLE))
        return error_set(error, ERROR_UNIMPLEMENTED,
                         "Nacre does not have the strategy %s: get the token with the cloud's own "
                         "tool, and store it with `openshell provider update`",
                         strategy == STRATEGY(AWS_STS_ASSUME_ROLE) ? "aws_sts_assume_role"
                                                                   : "google_service_account_jwt");
    if (strategy != STRATEGY(STATIC) && strategy != STRATEGY(EXTERNAL) &&
        !profile_strategy_mints(strategy))
        return error_set(error, ERROR_INVALID_ARGUMENT, "a known strategy is required");
    return 0;
}

bool
profile_needs_secret(const ProviderProfile *profile)
{
    for (size_t i = 0; i < profile->n_credentials; i++) {
        const ProviderCredentialRefresh *refresh = profile->credentials[i]->refresh;

        if (profile->credentials[i]->required &&
            (refresh == NULL || !profile_strategy_mints(refresh->strategy)))
            return true;
    }
    return false;
}

static int
check_id(const char *id, struct error *error)
{
    size_t length = strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789-");

    if (length == 0 || length > PROFILE_MAX_ID || id[length] != '\0' || id[0] == '-' ||
        id[length - 1] == '-')
        return error_invalid(error, "id",
                             "must be 1 to %d of a-z, 0-9 and -, with no - at either end",
                             PROFILE_MAX_ID);
    if (provider_type_find(id, error) != NULL)
        return error_invalid(error, "id", "%s is built in and reserved; choose another", id);
    return 0;
}

static int
check_token_url(const char *url, struct arena *arena, struct error *error)
{
    if (!text_equal(text_escaped(arena, url), url) || strpbrk(url, " #") != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "cannot hold a space, a fragment or a control character");
    if (endpoints_base_url(arena_copy(arena, url, strcspn(url, "?")), arena, error) == NULL)
        return -1;
    if (text_after(url, "https://") == NULL && !http_is_loopback(url))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "must start with https://, unless it is on the gateway's loopback");
    return 0;
}

static bool
is_period(const Duration *duration)
{
    int64_t ms = duration_to_ms(duration);

    return ms >= 0 && ms / 1000 <= PROFILE_MAX_SECONDS;
}

static int
check_refresh(const ProviderCredentialRefresh *refresh, struct arena *arena, struct error *error)
{
    if (profile_check_strategy(refresh->strategy, error) < 0)
        return error_invalid(error, "refresh.strategy", "%s", error->message);
    if (refresh->n_additional_outputs > 0)
        return error_invalid(error, "refresh.additional_outputs",
                             "is for aws_sts_assume_role, which Nacre does not have");
    if (!text_empty(refresh->token_url) && check_token_url(refresh->token_url, arena, error) < 0)
        return error_invalid(error, "refresh.token_url", "%s", error->message);
    if (!is_period(refresh->refresh_before) || !is_period(refresh->max_lifetime))
        return error_invalid(error, "refresh", "its periods must be from 0 to %d seconds",
                             PROFILE_MAX_SECONDS);

    for (size_t i = 0; i < refresh->n_material; i++) {
        if (text_empty(refresh->material[i]->name))
            return error_invalid(error, "refresh.material", "each needs a name");
    }
    return 0;
}

static int
check_credential(const ProviderProfile *profile, size_t index, struct arena *arena,
                 struct error *error)
{
    static const char *styles[] = { "", "basic", "bearer", "header", "query", "path" };
    const ProviderProfileCredential *credential = profile->credentials[index];

    if (text_empty(credential->name))
        return error_invalid(error, "name", "is required");
    for (size_t i = 0; i < index; i++) {
        if (text_equal(profile->credentials[i]->name, credential->name))
            return error_invalid(error, "name", "%.64s is there twice", credential->name);
    }

    if (credential->n_env_vars > DRAFT_MAX_CREDENTIALS)
        return error_invalid(error, "env_vars", "over the limit of %d", DRAFT_MAX_CREDENTIALS);
    for (size_t i = 0; i < credential->n_env_vars; i++) {
        const char *variable = credential->env_vars[i];

        if (draft_check_variable("env_vars", variable, error) < 0)
            return -1;
        if (profile_credential(profile, variable) != credential)
            return error_invalid(error, "env_vars", "%s is another credential's too", variable);
    }

    if (!strings_contain(&(struct strings){ .items = styles, .count = COUNT(styles) },
                         credential->auth_style))
        return error_invalid(error, "auth_style", "\"%.64s\" is not one of: %s",
                             credential->auth_style,
                             text_join(arena, styles + 1, COUNT(styles) - 1, ", "));
    if (credential->token_grant != NULL || credential->n_token_grant_owners > 0)
        return error_invalid(error,
                             credential->token_grant != NULL ? "token_grant" : "token_grant_owners",
                             "needs SPIFFE, which Nacre does not have; use refresh, with "
                             "oauth2_client_credentials");
    return credential->refresh == NULL ? 0 : check_refresh(credential->refresh, arena, error);
}

static int
check_credentials(const ProviderProfile *profile, struct arena *arena, struct error *error)
{
    if (profile->n_credentials > DRAFT_MAX_CREDENTIALS)
        return error_invalid(error, "credentials", "over the limit of %d", DRAFT_MAX_CREDENTIALS);

    for (size_t i = 0; i < profile->n_credentials; i++) {
        if (check_credential(profile, i, arena, error) < 0)
            return error_invalid(error, arena_printf(arena, "credentials[%zu].%s", i, error->field),
                                 "%s", error->message + strlen(error->field) + strlen(": "));
    }

    for (size_t i = 0; profile->discovery != NULL && i < profile->discovery->n_credentials; i++) {
        if (profile_credential(profile, profile->discovery->credentials[i]) == NULL)
            return error_invalid(error, "discovery.credentials", "there is no credential %.64s",
                                 profile->discovery->credentials[i]);
    }
    return 0;
}

/* They become a rule of a policy, so they are checked as one. */
static int
accept_endpoints(ProviderProfile *profile, struct arena *arena, struct error *error)
{
    NetworkPolicyRule rule = NETWORK_POLICY_RULE__INIT;

    if (profile->n_endpoints > ENDPOINTS_MAX_COUNT)
        return error_invalid(error, "endpoints", "over the limit of %d", ENDPOINTS_MAX_COUNT);
    for (size_t i = 0; i < profile->n_endpoints; i++) {
        if (profile->endpoints[i]->credential_binding != NULL)
            return error_invalid(error, "endpoints", "credential_binding is for a policy");
    }

    rule.name = "profile";
    rule.endpoints = profile->endpoints;
    rule.n_endpoints = profile->n_endpoints;
    rule.binaries = profile->binaries;
    rule.n_binaries = profile->n_binaries;

    const SandboxPolicy *policy = policy_accept(arena, policy_of_rule(arena, &rule), NULL, error);
    if (policy == NULL) {
        const char *path = text_after(error->message, RULE_PATH);
        const char *end = path == NULL ? NULL : strstr(path, ": ");

        if (end == NULL)
            return -1;
        return error_invalid(error, arena_copy(arena, path, (size_t)(end - path)), "%s",
                             arena_strdup(arena, end + strlen(": ")));
    }

    const NetworkPolicyRule *accepted = policy->network_policies[0]->value;
    profile->endpoints = accepted->endpoints;
    profile->n_endpoints = accepted->n_endpoints;
    profile->binaries = accepted->binaries;
    profile->n_binaries = accepted->n_binaries;
    return 0;
}

static int
check_whole(const ProviderProfile *profile, struct arena *arena, struct error *error)
{
    if (profile == NULL)
        return error_invalid(error, "profile", "is required");

    const char *unknown = wire_unknown_field(profile, arena);
    if (unknown != NULL)
        return error_invalid(error, unknown, "this gateway does not know it; leave it out");
    if (protobuf_c_message_get_packed_size(&profile->base) > PROFILE_MAX_SIZE)
        return error_invalid(error, "profile", "over the limit of %zu bytes", PROFILE_MAX_SIZE);
    if (protobuf_c_enum_descriptor_get_value(&provider_profile_category__descriptor,
                                             (int)profile->category) == NULL)
        return error_invalid(error, "category", "is not a known one");
    if (profile->n_files > 0)
        return error_invalid(error, "files", "Nacre puts no provider's files in a sandbox");
    return check_id(profile->id, error) < 0 ? -1 : check_credentials(profile, arena, error);
}

ProviderProfile *
profile_accept(const ProviderProfile *given, struct arena *arena, struct error *error)
{
    if (check_whole(given, arena, error) < 0)
        return NULL;

    ProviderProfile *profile = wire_copy(given, arena);
    return accept_endpoints(profile, arena, error) < 0 ? NULL : profile;
}
