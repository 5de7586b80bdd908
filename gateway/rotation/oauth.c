#include "gateway/rotation/oauth.h"

#include "base/number.h"
#include "base/text.h"
#include "drivers/http.h"
#include "drivers/json.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/profile_check.h"
#include "proto/time.h"

#define RECOVERY(name) \
    PROVIDER_CREDENTIAL_REFRESH_RECOVERY_ACTION__PROVIDER_CREDENTIAL_REFRESH_RECOVERY_ACTION_##name
#define BY_REFRESH_TOKEN \
    PROVIDER_CREDENTIAL_REFRESH_STRATEGY__PROVIDER_CREDENTIAL_REFRESH_STRATEGY_OAUTH2_REFRESH_TOKEN

#define ENTRA "https://login.microsoftonline.com/"
#define MAX_ANSWER_SIZE (256 * KIB)

/* A server may quote what it was sent, so nothing of its answer is repeated but one of these. */
static const struct refusal {
    const char *code;
    ProviderCredentialRefreshRecoveryAction recovery;
    const char *advice;
} refusals[] = {
    { "invalid_grant", RECOVERY(REAUTHORIZE), "sign in again, and configure the new token" },
    { "invalid_client", RECOVERY(FIX_CONFIGURATION), "check client_id and client_secret" },
    { "invalid_scope", RECOVERY(FIX_CONFIGURATION), "check the scopes" },
    { "invalid_request", RECOVERY(FIX_CONFIGURATION), "check the material" },
    { "unauthorized_client", RECOVERY(FIX_CONFIGURATION), "let the client use this grant" },
    { "unsupported_grant_type", RECOVERY(FIX_CONFIGURATION), "check the strategy" },
};

static int
take_material(RefreshGrant *grant, const ConfigureProviderRefreshRequest *request,
              struct arena *arena, struct error *error)
{
    if (request->n_material > OAUTH_MAX_MATERIAL)
        return error_invalid(error, "material", "over the limit of %d entries", OAUTH_MAX_MATERIAL);

    for (size_t i = 0; i < request->n_material; i++) {
        const char *key = request->material[i]->key;
        const char *value = draft_trim(request->material[i]->value, arena);

        if (strlen(key) > DRAFT_MAX_KEY || strlen(value) > DRAFT_MAX_VALUE)
            return error_invalid(error, "material", "a key may have %d bytes, and a value %zu",
                                 DRAFT_MAX_KEY, DRAFT_MAX_VALUE);
        if (text_equal(key, "token_url") || text_equal(key, "token_uri"))
            return error_invalid(error, "material", "%s is for the profile to say", key);
        if (!text_empty(value))
            MAP_PUT(arena, grant, material, key, value);
    }

    for (size_t i = 0; i < request->n_secret_material_keys; i++) {
        if (MAP_GET(request, material, request->secret_material_keys[i]) == NULL)
            return error_invalid(error, "secret_material_keys", "each must be a key of material");
    }
    return 0;
}

static int
require(const RefreshGrant *grant, const char *key, struct error *error)
{
    if (MAP_GET(grant, material, key) == NULL)
        return error_invalid(error, "material", "%.256s is required", key);
    return 0;
}

static int
choose_url(RefreshGrant *grant, const char *url, struct arena *arena, struct error *error)
{
    const char *tenant = MAP_GET(grant, material, "tenant_id");

    grant->token_url = url;
    if (tenant != NULL && (text_empty(url) || text_after(url, ENTRA) != NULL)) {
        if (!text_equal(http_escape(arena, tenant), tenant) || tenant[0] == '.')
            return error_invalid(error, "material", "tenant_id must be an id or a domain");
        grant->token_url = arena_printf(arena, ENTRA "%s/oauth2/v2.0/token", tenant);
    }
    if (text_empty(grant->token_url))
        return error_set(error, ERROR_FAILED_PRECONDITION, "the profile has no token_url");
    return 0;
}

RefreshGrant *
oauth_grant(const ProviderCredentialRefresh *refresh,
            const ConfigureProviderRefreshRequest *request, struct arena *arena,
            struct error *error)
{
    RefreshGrant *grant = wire_new(arena, &refresh_grant__descriptor);

    grant->has_refresh_token = refresh->strategy == BY_REFRESH_TOKEN;
    if (take_material(grant, request, arena, error) < 0 || require(grant, "client_id", error) < 0 ||
        require(grant, grant->has_refresh_token ? "refresh_token" : "client_secret", error) < 0 ||
        choose_url(grant, refresh->token_url, arena, error) < 0)
        return NULL;
    for (size_t i = 0; i < refresh->n_material; i++) {
        if (refresh->material[i]->required && require(grant, refresh->material[i]->name, error) < 0)
            return NULL;
    }

    if ((grant->scope = MAP_GET(grant, material, "scope")) == NULL &&
        (grant->scope = MAP_GET(grant, material, "scopes")) == NULL)
        grant->scope = text_join(arena, refresh->scopes, refresh->n_scopes, " ");
    grant->lead_ms = duration_to_ms(refresh->refresh_before);
    grant->max_lifetime_ms = duration_to_ms(refresh->max_lifetime);
    return grant;
}

int64_t
oauth_lead_ms(const RefreshGrant *grant, int64_t lifetime_ms)
{
    int64_t lead_ms = grant->lead_ms > 0 ? grant->lead_ms : OAUTH_USUAL_LEAD_MS;

    /* Or a short token would be due the moment that it came. */
    return lead_ms < lifetime_ms ? lead_ms : lifetime_ms / 2;
}

static int
explain(int status, const char *code, struct oauth_answer *answer, struct error *error)
{
    for (size_t i = 0; i < COUNT(refusals); i++) {
        if (text_equal(code, refusals[i].code)) {
            answer->failure_code = refusals[i].code;
            answer->recovery = refusals[i].recovery;
            return error_set(error, ERROR_FAILED_PRECONDITION, "it answered %d %s; %s", status,
                             refusals[i].code, refusals[i].advice);
        }
    }

    bool passes = status >= 500 || status == 429 || status == 408;
    answer->failure_code = passes ? "unavailable" : "invalid_response";
    answer->recovery = passes ? RECOVERY(RETRY) : RECOVERY(INVESTIGATE);
    return error_set(error, passes ? ERROR_UNAVAILABLE : ERROR_FAILED_PRECONDITION,
                     "it answered %d, with no token that can be used", status);
}

/* NULL unless a header can carry it. */
static const char *
token_at(const json_t *document, const char *key, struct arena *arena)
{
    const char *token = json_text_at(document, key);

    for (const char *at = token; *at != '\0'; at++) {
        if (*at < ' ' || *at > '~')
            return NULL;
    }
    return text_empty(token) || strlen(token) > DRAFT_MAX_VALUE ? NULL : arena_strdup(arena, token);
}

/* Some servers send the number as a string. */
static int64_t
lifetime_of(const RefreshGrant *grant, const json_t *document)
{
    double seconds = json_number_value(json_at(document, "expires_in"));
    int64_t most_ms = grant->max_lifetime_ms;
    uint64_t spelled;
    struct error error;

    if (number_parse(json_text_at(document, "expires_in"), 1, UINT32_MAX, &spelled, &error) == 0)
        seconds = (double)spelled;
    if (seconds < 1)
        return most_ms > 0 ? most_ms : OAUTH_USUAL_LIFETIME_MS;

    int64_t lifetime_ms = (int64_t)MIN(seconds, (double)PROFILE_MAX_SECONDS) * 1000;
    return most_ms > 0 ? MIN(lifetime_ms, most_ms) : lifetime_ms;
}

int
oauth_read(const RefreshGrant *grant, int status, struct slice body, struct arena *arena,
           struct oauth_answer *answer, struct error *error)
{
    json_auto_t *document =
        body.size > MAX_ANSWER_SIZE ? NULL : json_parse(body, "the answer", error);

    *answer = (struct oauth_answer){ 0 };
    if (status / 100 == 2) {
        answer->access_token = token_at(document, "access_token", arena);
        answer->lifetime_ms = lifetime_of(grant, document);
        if (grant->has_refresh_token)
            answer->refresh_token = token_at(document, "refresh_token", arena);
    }
    if (answer->access_token == NULL)
        return explain(status, json_text_at(document, "error"), answer, error);
    return 0;
}

static struct slice
form_of(const RefreshGrant *grant, struct arena *arena)
{
    const char *pairs[][2] = {
        { "grant_type=", grant->has_refresh_token ? "refresh_token" : "client_credentials" },
        { "&client_id=", MAP_GET(grant, material, "client_id") },
        { "&client_secret=", MAP_GET(grant, material, "client_secret") },
        { "&refresh_token=",
          grant->has_refresh_token ? MAP_GET(grant, material, "refresh_token") : NULL },
        { "&scope=", grant->scope },
    };
    struct strings pieces = { 0 };

    for (size_t i = 0; i < COUNT(pairs); i++) {
        if (!text_empty(pairs[i][1])) {
            strings_add(&pieces, arena, pairs[i][0]);
            strings_add(&pieces, arena, http_escape(arena, pairs[i][1]));
        }
    }

    const char *form = text_join(arena, pieces.items, pieces.count, "");
    return (struct slice){ (const uint8_t *)form, strlen(form) };
}

int
oauth_ask(const RefreshGrant *grant, const atomic_bool *cancelled, struct arena *arena,
          struct oauth_answer *answer, struct error *error)
{
    cleanup_http struct http *http = http_open();
    cleanup_response struct http_response response = { 0 };
    const char *authority = getenv("SSL_CERT_FILE");
    struct http_request request = {
        .method = "POST",
        .url = grant->token_url,
        .tls.authority = text_empty(authority) ? NULL : authority,
        .body = form_of(grant, arena),
        .cancelled = cancelled,
    };

    strings_add(&request.headers, arena, "Content-Type: application/x-www-form-urlencoded");
    strings_add(&request.headers, arena, "Accept: application/json");
    *answer = (struct oauth_answer){ .failure_code = "unreachable", .recovery = RECOVERY(RETRY) };

    if (http_send(http, &request, &response, error) == 0) {
        struct slice body = { (const uint8_t *)buffer_text(&response.body), response.body.size };
        int result = oauth_read(grant, response.status, body, arena, answer, error);

        explicit_bzero(buffer_text(&response.body), body.size);
        if (result == 0)
            return 0;
    } else if (error->code == ERROR_CANCELLED) {
        error_set(error, ERROR_UNAVAILABLE, "it did not answer in time");
    }
    return error_wrap(error, "the token endpoint %.*s", (int)strcspn(grant->token_url, "?"),
                      grant->token_url);
}
