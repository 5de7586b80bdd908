/* Configure, show, force and delete the refresh of a provider's credential. */
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/grant.h"
#include "gateway/provider/profile_check.h"
#include "gateway/provider/profiles.h"
#include "gateway/rotation/oauth.h"
#include "gateway/rotation/provider_change.h"
#include "gateway/rotation/refresh.h"
#include "proto/time.h"

static Timestamp *
time_of(int64_t ms, struct arena *arena)
{
    return ms == 0 ? NULL : timestamp_from_ms(arena, ms);
}

static ProviderCredentialRefreshStatus *
describe(const struct provider *provider, const RefreshState *state, struct arena *arena)
{
    ProviderCredentialRefreshStatus status = PROVIDER_CREDENTIAL_REFRESH_STATUS__INIT;

    status.provider = provider->name;
    status.provider_id = provider->description->metadata->id;
    status.credential_key = state->key;
    status.strategy = state->strategy;
    status.status = state->failures > 0 ? "error" : state->last_ms > 0 ? "refreshed" : "configured";
    status.expiration_time = time_of(state->expires_ms, arena);
    status.next_refresh_time = time_of(state->next_ms, arena);
    status.last_refresh_time = time_of(state->last_ms, arena);
    if (state->failures > 0) {
        status.last_error = state->failure;
        status.failure_code = state->failure_code;
        status.recovery_action = state->recovery;
        status.last_error_time = time_of(state->failed_ms, arena);
    }
    return wire_copy(&status, arena);
}

static const RefreshState *
find_state(const struct provider *provider, const char *key, struct error *error)
{
    const RefreshState *state = provider == NULL ? NULL : provider_refresh(provider, key);

    if (provider != NULL && state == NULL)
        error_set(error, ERROR_NOT_FOUND,
                  "provider \"%s\" has no refresh for \"%.256s\"; see `openshell provider refresh "
                  "configure`",
                  provider->name, key);
    return state;
}

void
api_get_provider_refresh_status(struct rpc_call *call, const void *message)
{
    const GetProviderRefreshStatusRequest *request = message;
    GetProviderRefreshStatusResponse response = GET_PROVIDER_REFRESH_STATUS_RESPONSE__INIT;
    struct arena *arena = rpc_arena(call);
    struct error error;
    const struct provider *provider =
        scope_provider(call, request->workspace_scope, request->provider, &error);

    if (provider == NULL) {
        rpc_fail(call, &error);
        return;
    }

    response.credentials = arena_alloc(arena, provider->record.n_refreshes, sizeof(void *));
    for (size_t i = 0; i < provider->record.n_refreshes; i++) {
        const RefreshState *state = provider->record.refreshes[i];

        if (text_empty(request->credential_key) || text_equal(request->credential_key, state->key))
            response.credentials[response.n_credentials++] = describe(provider, state, arena);
    }
    rpc_reply(call, &response);
}

static int
check_strategy(ProviderCredentialRefreshStrategy strategy, struct error *error)
{
    if (profile_check_strategy(strategy, error) < 0)
        return -1;
    if (!profile_strategy_mints(strategy))
        return error_invalid(error, "strategy",
                             "the gateway gets no token that way; use `openshell provider update`");
    return 0;
}

static const RefreshGrant *
make_grant(const Provider *provider, const ConfigureProviderRefreshRequest *request,
           struct arena *arena, struct error *error)
{
    const ProviderProfile *profile;

    if (draft_check_variable("credential_key", request->credential_key, error) < 0 ||
        profile_of(provider, arena, &profile, error) < 0)
        return NULL;

    const ProviderProfileCredential *credential =
        profile == NULL ? NULL : profile_credential(profile, request->credential_key);
    if (credential != NULL && credential->refresh != NULL &&
        credential->refresh->strategy == request->strategy)
        return oauth_grant(credential->refresh, request, arena, error);

    error_set(error, ERROR_FAILED_PRECONDITION,
              "the profile %s has no refresh of that strategy for %s; import one that does",
              provider->type, request->credential_key);
    return NULL;
}

/* Whether the provider has room for the variable, alone and beside others. */
static int
check_room(const Provider *provider, const char *key, struct arena *arena, struct error *error)
{
    Provider *later = wire_copy(provider, arena);

    if (draft_set(later, key, "token", 0, arena, error) < 0)
        return -1;
    return grant_check_update(later, error);
}

static RefreshState *
make_state(const ConfigureProviderRefreshRequest *request, const RefreshGrant *grant,
           int64_t expires_ms, struct arena *arena)
{
    RefreshState *state = wire_new(arena, &refresh_state__descriptor);
    int64_t now_ms = clock_wall_ms();
    char epoch[RANDOM_UUID_SIZE];

    random_uuid(epoch);
    state->epoch = arena_strdup(arena, epoch);
    state->key = request->credential_key;
    state->strategy = request->strategy;
    state->expires_ms = expires_ms;
    state->next_ms =
        expires_ms > now_ms ? expires_ms - oauth_lead_ms(grant, expires_ms - now_ms) : now_ms;
    return state;
}

static int
plan_configure(struct change *change, struct error *error)
{
    const ConfigureProviderRefreshRequest *request = change->request;
    struct arena *arena = change->arena;
    const char *key = request->credential_key;
    const struct provider *provider =
        scope_provider(change->call, request->workspace_scope, request->provider, error);

    if (provider == NULL || check_strategy(request->strategy, error) < 0)
        return -1;

    Provider *draft = provider_unseal(provider, arena, error);
    const RefreshGrant *grant = draft == NULL ? NULL : make_grant(draft, request, arena, error);
    if (grant == NULL || check_room(draft, key, arena, error) < 0)
        return -1;

    /* Unless the token in hand is said to last, the new material is tried at once. */
    const char *token = MAP_GET(draft, credentials, key);
    int64_t expires_ms = token == NULL ? 0 : MAX(timestamp_to_ms(request->expiration_time), 0);
    if (expires_ms > 0 && draft_set(draft, key, token, expires_ms, arena, error) < 0)
        return -1;

    ConfigureProviderRefreshResponse *response =
        wire_new(arena, &configure_provider_refresh_response__descriptor);
    RefreshState *state = make_state(request, grant, expires_ms, arena);
    response->status = describe(provider, state, arena);
    change->reply = response;
    draft->metadata->resource_version++;
    if (refresh_seal(state, draft, grant, arena, error) < 0)
        return -1;
    return change_put_refresh(change, draft, key, state, error);
}

void
api_configure_provider_refresh(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_configure, change_install, change_discard,
                                               NULL };

    change_begin(call, request, &steps);
}

struct rotation {
    struct rpc_call *call;
    const RotateProviderCredentialRequest *request;
};

static void
rotated(void *context, const struct error *failure)
{
    const struct rotation *rotation = context;
    const RotateProviderCredentialRequest *request = rotation->request;
    RotateProviderCredentialResponse response = ROTATE_PROVIDER_CREDENTIAL_RESPONSE__INIT;
    struct error error;
    const struct provider *provider =
        scope_provider(rotation->call, request->workspace_scope, request->provider, &error);
    const RefreshState *state = find_state(provider, request->credential_key, &error);

    if (failure != NULL || state == NULL) {
        rpc_fail(rotation->call, failure != NULL ? failure : &error);
        return;
    }
    response.status = describe(provider, state, rpc_arena(rotation->call));
    rpc_reply(rotation->call, &response);
}

void
api_rotate_provider_credential(struct rpc_call *call, const void *message)
{
    const RotateProviderCredentialRequest *request = message;
    struct rotation *rotation = arena_new(rpc_arena(call), struct rotation);
    struct error error;
    const struct provider *provider =
        scope_provider(call, request->workspace_scope, request->provider, &error);

    *rotation = (struct rotation){ call, request };
    if (find_state(provider, request->credential_key, &error) == NULL)
        rpc_fail(call, &error);
    else
        refresh_now(provider, request->credential_key, rotated, rotation);
}

static int
plan_delete(struct change *change, struct error *error)
{
    const DeleteProviderRefreshRequest *request = change->request;
    DeleteProviderRefreshResponse *response =
        wire_new(change->arena, &delete_provider_refresh_response__descriptor);
    const char *key = request->credential_key;
    const struct provider *provider =
        scope_provider(change->call, request->workspace_scope, request->provider, error);
    const RefreshState *state = find_state(provider, key, error);

    change->reply = response;
    response->outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
    if (state == NULL)
        return provider != NULL && request->allow_missing ? 0 : -1;

    Provider *draft = provider_unseal(provider, change->arena, error);
    if (draft == NULL)
        return -1;

    /* An expiry that someone has set by hand stays. */
    const char *token = MAP_GET(draft, credentials, key);
    if (token != NULL && draft_expiry_ms(draft, key) == state->expires_ms &&
        draft_set(draft, key, token, 0, change->arena, error) < 0)
        return -1;

    response->outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
    draft->metadata->resource_version++;
    return change_put_refresh(change, draft, key, NULL, error);
}

void
api_delete_provider_refresh(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_delete, change_install, change_discard, NULL };

    change_begin(call, request, &steps);
}
