#include "gateway/provider/draft.h"

#include <ctype.h>

#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/provider/endpoints.h"
#include "gateway/provider/profile_check.h"
#include "proto/time.h"

#define CREDENTIALS "provider.credentials"
#define CONFIG "provider.config"

typedef Provider__CredentialExpirationTimesEntry Expiry;

const char *
draft_trim(const char *text, struct arena *arena)
{
    size_t length = strlen(text += strspn(text, " \t\r\n"));

    while (length > 0 && strchr(" \t\r\n", text[length - 1]) != NULL)
        length--;
    return arena_copy(arena, text, length);
}

static int
check_sizes(const char *field, struct map_entry *const *entries, size_t count, size_t limit,
            struct error *error)
{
    if (count > limit)
        return error_invalid(error, field, "over the limit of %zu entries", limit);

    for (size_t i = 0; i < count; i++) {
        if (text_empty(entries[i]->key) || strlen(entries[i]->key) > DRAFT_MAX_KEY)
            return error_invalid(error, field, "a key must be 1 to %d bytes long", DRAFT_MAX_KEY);
        if (strlen(entries[i]->value) > DRAFT_MAX_VALUE)
            return error_invalid(error, field, "a value is over the limit of %zu bytes",
                                 DRAFT_MAX_VALUE);
    }
    return 0;
}

static int
check_maps(const Provider *provider, struct error *error)
{
    if (check_sizes(CREDENTIALS, MAP_ENTRIES(provider, credentials), provider->n_credentials,
                    DRAFT_MAX_CREDENTIALS, error) < 0)
        return -1;
    return check_sizes(CONFIG, MAP_ENTRIES(provider, config), provider->n_config, DRAFT_MAX_CONFIG,
                       error);
}

int
draft_check_variable(const char *field, const char *name, struct error *error)
{
    if (text_empty(name) || strlen(name) > DRAFT_MAX_KEY)
        return error_invalid(error, field, "a key must be 1 to %d bytes long", DRAFT_MAX_KEY);

    for (const char *at = name; *at != '\0'; at++) {
        if (*at != '_' && !(at == name ? isalpha : isalnum)((unsigned char)*at))
            return error_invalid(error, field,
                                 "a key must be a variable's name, of letters, digits and _");
    }
    if (text_after(name, "OPENSHELL_") != NULL)
        return error_invalid(error, field, "names that start with OPENSHELL_ are reserved");
    return 0;
}

static int
check_credential(const char *name, const char *secret, struct error *error)
{
    if (draft_check_variable(CREDENTIALS, name, error) < 0)
        return -1;
    if (text_equal(secret, DRAFT_REDACTED))
        return error_invalid(error, CREDENTIALS, "%s is " DRAFT_REDACTED ": give the secret itself",
                             name);

    for (const char *at = secret; *at != '\0'; at++) {
        if (iscntrl((unsigned char)*at))
            return error_invalid(error, CREDENTIALS,
                                 "%s holds a line break or a control character, which no HTTP "
                                 "header can carry",
                                 name);
    }
    return 0;
}

/* Any key may be stored, but a slip in one of these would send a secret to the wrong server. */
static int
check_config_key(const char *key, const Provider *draft, struct error *error)
{
    const struct provider_type *type = provider_type_of(draft);
    const char *const known[] = { PROVIDER_ENDPOINTS_KEY, type->base_url_key };
    const char *meant = text_nearest(key, known, type->base_url_key == NULL ? 1 : 2);

    if (type->base_url_key != NULL && strcasestr(key, "base_url") != NULL)
        meant = type->base_url_key;
    if (strcasecmp(key, PROVIDER_ENDPOINTS_KEY) == 0)
        meant = PROVIDER_ENDPOINTS_KEY;

    if (meant != NULL && !text_equal(key, meant))
        return error_invalid(error, CONFIG, "%s means nothing to the type %s; did you mean %s?",
                             key, draft->type, meant);
    return 0;
}

static int
check_draft(const Provider *draft, const struct provider_type *type, struct arena *arena,
            struct error *error)
{
    const char *base_url = provider_type_own_url(type, draft);
    struct endpoints endpoints;

    if (check_maps(draft, error) < 0)
        return -1;
    for (size_t i = 0; i < draft->n_credentials; i++) {
        if (check_credential(draft->credentials[i]->key, draft->credentials[i]->value, error) < 0)
            return -1;
    }
    for (size_t i = 0; i < draft->n_config; i++) {
        if (check_config_key(draft->config[i]->key, draft, error) < 0)
            return -1;
    }

    /* A server of one's own often takes no key. */
    if (draft->n_credentials == 0 && base_url == NULL && !type->needs_no_secret)
        return error_invalid(error, CREDENTIALS, "must not be empty");
    if (base_url != NULL && endpoints_base_url(base_url, arena, error) == NULL)
        return error_invalid(error, CONFIG, "%s: %s", type->base_url_key, error->message);
    if (endpoints_parse(provider_type_endpoints(type, draft), arena, &endpoints, error) < 0)
        return error_invalid(error, CONFIG, "%s", error->message);
    return 0;
}

static void
merge_map(Provider *draft, const char *field, struct map_entry *const *old, size_t n_old,
          struct map_entry *const *given, size_t n_given, struct arena *arena)
{
    for (size_t i = 0; i < n_old; i++) {
        if (map_get(given, n_given, old[i]->key) == NULL)
            map_put(arena, &draft->base, field, old[i]->key, old[i]->value);
    }

    for (size_t i = 0; i < n_given; i++) {
        const char *before = map_get(old, n_old, given[i]->key);
        const char *value = draft_trim(given[i]->value, arena);

        if (before != NULL && text_equal(value, DRAFT_REDACTED))
            value = before;
        if (!text_empty(value))
            map_put(arena, &draft->base, field, given[i]->key, value);
    }
}

int64_t
draft_expiry_ms(const Provider *provider, const char *credential)
{
    for (size_t i = 0; i < provider->n_credential_expiration_times; i++) {
        if (text_equal(provider->credential_expiration_times[i]->key, credential))
            return timestamp_to_ms(provider->credential_expiration_times[i]->value);
    }
    return 0;
}

/* NULL is never. */
static int
set_expiry(Provider *draft, const char *credential, Timestamp *time, struct arena *arena,
           struct error *error)
{
    Expiry **entries = draft->credential_expiration_times;
    size_t kept = 0;

    for (size_t i = 0; i < draft->n_credential_expiration_times; i++) {
        if (!text_equal(entries[i]->key, credential))
            entries[kept++] = entries[i];
    }
    draft->n_credential_expiration_times = kept;

    if (time == NULL)
        return 0;
    if (MAP_GET(draft, credentials, credential) == NULL)
        return error_invalid(error, "credential_expiration_times",
                             "the provider has no credential %.256s", credential);

    /* The epoch itself is long past, but 0 would read as never. */
    Expiry *entry = wire_new(arena, &provider__credential_expiration_times_entry__descriptor);
    entry->key = credential;
    entry->value = timestamp_from_ms(arena, MAX(timestamp_to_ms(time), 1));
    entries[draft->n_credential_expiration_times++] = entry;
    return 0;
}

static int
merge_expiries(Provider *draft, const Provider *old, const Provider *given, struct arena *arena,
               struct error *error)
{
    draft->credential_expiration_times = arena_alloc(arena, draft->n_credentials, sizeof(Expiry *));

    for (size_t i = 0; i < old->n_credential_expiration_times; i++) {
        Expiry *entry = old->credential_expiration_times[i];

        if (MAP_GET(draft, credentials, entry->key) != NULL)
            draft->credential_expiration_times[draft->n_credential_expiration_times++] = entry;
    }

    for (size_t i = 0; i < given->n_credential_expiration_times; i++) {
        const Expiry *entry = given->credential_expiration_times[i];

        if (set_expiry(draft, entry->key, entry->value, arena, error) < 0)
            return -1;
    }
    return 0;
}

static Provider *
merge(const Provider *old, const Provider *given, struct arena *arena, struct error *error)
{
    Provider *draft = wire_new(arena, &provider__descriptor);

    if (given->n_credential_handles > 0) {
        error_invalid(error, "provider.credential_handles",
                      "Nacre has no external credential drivers; use credentials");
        return NULL;
    }
    if (check_maps(given, error) < 0)
        return NULL;

    draft->type = old->type;
    draft->profile_workspace = old->profile_workspace;
    merge_map(draft, "credentials", MAP_ENTRIES(old, credentials), old->n_credentials,
              MAP_ENTRIES(given, credentials), given->n_credentials, arena);
    merge_map(draft, "config", MAP_ENTRIES(old, config), old->n_config, MAP_ENTRIES(given, config),
              given->n_config, arena);

    if (check_draft(draft, provider_type_of(draft), arena, error) < 0 ||
        merge_expiries(draft, old, given, arena, error) < 0)
        return NULL;
    return draft;
}

Provider *
draft_create(const Provider *wanted, struct arena *arena, struct error *error)
{
    const struct provider_type *type = provider_type_find(draft_trim(wanted->type, arena), error);
    Provider nothing = PROVIDER__INIT;

    if (type == NULL)
        return NULL;
    nothing.type = type->name;
    return merge(&nothing, wanted, arena, error);
}

Provider *
draft_create_from(const Provider *wanted, const ProviderProfile *profile, const char *scope,
                  struct arena *arena, struct error *error)
{
    Provider nothing = PROVIDER__INIT;

    nothing.type = profile->id;
    nothing.profile_workspace = scope;

    Provider *draft = merge(&nothing, wanted, arena, error);
    if (draft != NULL && draft->n_credentials == 0 && profile_needs_secret(profile)) {
        error_invalid(error, CREDENTIALS, "must not be empty");
        return NULL;
    }
    return draft;
}

int
draft_set(Provider *draft, const char *credential, const char *secret, int64_t expires_ms,
          struct arena *arena, struct error *error)
{
    const Provider old = *draft, nothing = PROVIDER__INIT;

    MAP_PUT(arena, draft, credentials, credential, secret);
    draft->n_credential_expiration_times = 0;
    if (check_maps(draft, error) < 0 || merge_expiries(draft, &old, &nothing, arena, error) < 0)
        return -1;
    return set_expiry(draft, credential,
                      expires_ms == 0 ? NULL : timestamp_from_ms(arena, expires_ms), arena, error);
}

Provider *
draft_update(const Provider *old, const UpdateProviderRequest *request, struct arena *arena,
             struct error *error)
{
    const Provider *given = request->provider;

    if (!text_empty(given->type) && !text_equal(given->type, old->type) &&
        provider_type_find(given->type, error) != provider_type_of(old)) {
        error_invalid(error, "provider.type", "cannot change from %s; create another provider",
                      old->type);
        return NULL;
    }

    Provider *draft = merge(old, given, arena, error);
    if (draft == NULL)
        return NULL;

    for (size_t i = 0; i < request->n_clear_credential_expiration_keys; i++)
        set_expiry(draft, request->clear_credential_expiration_keys[i], NULL, arena, error);
    for (size_t i = 0; i < request->n_credential_expiration_times; i++) {
        const char *key = request->credential_expiration_times[i]->key;

        if (set_expiry(draft, key, request->credential_expiration_times[i]->value, arena, error) <
            0)
            return NULL;
    }

    draft->metadata = arena_copy(arena, old->metadata, sizeof(*old->metadata));
    draft->metadata->resource_version++;
    return draft;
}
