/* GetProviderCredentials: the one call by which a secret leaves the gateway. */
#include "base/clock.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/audit/entry.h"
#include "gateway/provider/draft.h"
#include "gateway/rotation/refresh.h"
#include "proto/time.h"

#define USUAL_MARGIN_MS (300 * 1000)
#define MAX_MARGIN_MS (24 * 3600 * 1000)

typedef GetProviderCredentialsResponse__CredentialsEntry Entry;

struct export
{
    struct rpc_call *call;
    const GetProviderCredentialsRequest *request;
    int64_t margin_ms;
    size_t n_seen; /* the keys that have had their chance of a refresh */
};

static bool is_allowed;

void
api_allow_credential_export(bool allowed)
{
    is_allowed = allowed;
}

/* Its name says that it only reads, so it gets no record in the audit log unless it makes one. */
static void
finish(const struct export *export, const void *reply, const struct error *error)
{
    const GetProviderCredentialsRequest *request = export->request;
    struct arena *arena = rpc_arena(export->call);
    struct error unknown;
    const char *workspace = scope_workspace(export->call, request->workspace_scope, &unknown);
    struct audit_entry *entry =
        audit_begin("GetProviderCredentials", rpc_caller(export->call)->name, NULL);

    audit_set_sandbox(entry, workspace == NULL ? "" : workspace, "", "");
    audit_add_argument(entry, arena_printf(arena, "name=%s", request->name));
    for (size_t i = 0; i < request->n_credential_keys && audit_has_room(entry); i++)
        audit_add_argument(entry,
                           arena_printf(arena, "credential_keys=%s", request->credential_keys[i]));
    audit_end(entry, error);

    if (error != NULL)
        rpc_fail(export->call, error);
    else
        rpc_reply(export->call, reply);
}

static bool
lasts(const struct export *export, const Provider *provider, const char *key)
{
    int64_t expires_ms = draft_expiry_ms(provider, key);

    return MAP_GET(provider, credentials, key) != NULL &&
           (expires_ms == 0 || expires_ms > clock_wall_ms() + export->margin_ms);
}

static int
fill(const struct export *export, const struct provider *sealed,
     GetProviderCredentialsResponse *response, struct error *error)
{
    const GetProviderCredentialsRequest *request = export->request;
    struct arena *arena = rpc_arena(export->call);
    const Provider *provider = provider_unseal(sealed, arena, error);

    if (provider == NULL)
        return -1;

    response->credentials = arena_alloc(arena, request->n_credential_keys, sizeof(Entry *));
    for (size_t i = 0; i < request->n_credential_keys; i++) {
        const char *key = request->credential_keys[i];
        int64_t expires_ms = draft_expiry_ms(provider, key);
        Entry *entry =
            wire_new(arena, &get_provider_credentials_response__credentials_entry__descriptor);

        if (!lasts(export, provider, key))
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "provider \"%s\" has no credential %s%s", sealed->name, key,
                             expires_ms == 0 ? "" : " that lasts as long as was asked for");

        entry->key = key;
        entry->value = wire_new(arena, &provider_credential_value__descriptor);
        entry->value->value = MAP_GET(provider, credentials, key);
        entry->value->expiration_time =
            expires_ms == 0 ? NULL : timestamp_from_ms(arena, expires_ms);
        response->credentials[response->n_credentials++] = entry;
    }
    return 0;
}

static void
proceed(void *context, const struct error *failure)
{
    struct export *export = context;
    const GetProviderCredentialsRequest *request = export->request;
    GetProviderCredentialsResponse response = GET_PROVIDER_CREDENTIALS_RESPONSE__INIT;
    struct error error;
    const struct provider *provider =
        scope_provider(export->call, request->workspace_scope, request->name, &error);

    if (failure != NULL || provider == NULL) {
        finish(export, NULL, failure != NULL ? failure : &error);
        return;
    }

    while (export->n_seen < request->n_credential_keys) {
        const char *key = request->credential_keys[export->n_seen++];

        if (!lasts(export, provider->description, key) && provider_refresh(provider, key) != NULL) {
            refresh_now(provider, key, proceed, export);
            return;
        }
    }
    finish(export, &response, fill(export, provider, &response, &error) < 0 ? &error : NULL);
}

static int
check_request(const struct export *export, struct error *error)
{
    const GetProviderCredentialsRequest *request = export->request;

    if (!is_allowed)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "this gateway gives out no secrets unless it is started with "
                         "--export-credentials");
    if (export->margin_ms < 0 || export->margin_ms > MAX_MARGIN_MS)
        return error_invalid(error, "minimum_remaining_lifetime", "must be from 0 to 24 hours");
    if (request->n_credential_keys == 0 || request->n_credential_keys > DRAFT_MAX_CREDENTIALS)
        return error_invalid(error, "credential_keys", "name 1 to %d", DRAFT_MAX_CREDENTIALS);

    for (size_t i = 0; i < request->n_credential_keys; i++) {
        struct strings earlier = { .items = request->credential_keys, .count = i };

        if (draft_check_variable("credential_keys", request->credential_keys[i], error) < 0)
            return -1;
        if (strings_contain(&earlier, request->credential_keys[i]))
            return error_invalid(error, "credential_keys", "name each once");
    }
    return 0;
}

void
api_get_provider_credentials(struct rpc_call *call, const void *message)
{
    const GetProviderCredentialsRequest *request = message;
    struct export *export = arena_new(rpc_arena(call), struct export);
    int64_t margin_ms = duration_to_ms(request->minimum_remaining_lifetime);
    struct error error;

    rpc_arena(call)->secret = true;
    *export = (struct export){ call, request, margin_ms == 0 ? USUAL_MARGIN_MS : margin_ms, 0 };
    proceed(export, check_request(export, &error) < 0 ? &error : NULL);
}
