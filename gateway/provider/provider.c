#include "gateway/provider/provider.h"

#include "base/log.h"
#include "base/table.h"
#include "base/text.h"
#include "gateway/provider/draft.h"

#define KIND "provider"

static TAILQ_HEAD(providers, provider) all = TAILQ_HEAD_INITIALIZER(all);
static struct table by_name;
static uint64_t last_serial;
static loop_callback *report_news;
static void (*report_refresh)(void);

static struct vault vault;
static struct error locked; /* why the vault cannot be used; its code is ERROR_NONE if it can */

static struct slice
slice_of(ProtobufCBinaryData bytes)
{
    return (struct slice){ bytes.data, bytes.len };
}

static ProtobufCBinaryData
bytes_of(struct slice slice, struct arena *arena)
{
    return (ProtobufCBinaryData){ slice.size, arena_copy(arena, slice.data, slice.size) };
}

/* A workspace's name holds no slash. */
static char *
key_of(const char *workspace, const char *name)
{
    return xasprintf("%s/%s", workspace, name);
}

struct provider *
provider_find(const char *workspace, const char *name)
{
    cleanup_free char *key = key_of(workspace, name);

    return table_get(&by_name, key);
}

size_t
provider_count(void)
{
    return by_name.count;
}

struct provider *
provider_next(const struct provider *provider)
{
    return provider == NULL ? TAILQ_FIRST(&all) : TAILQ_NEXT(provider, entry);
}

void
provider_install(struct provider *provider)
{
    cleanup_free char *key = key_of(provider->workspace, provider->name);
    struct provider *old = table_put(&by_name, key, provider);

    last_serial = MAX(last_serial, provider->record.serial);
    if (old != NULL) {
        TAILQ_REMOVE(&all, old, entry);
        provider_discard(old);
    }

    struct provider *before = TAILQ_LAST(&all, providers);
    while (before != NULL && before->record.serial > provider->record.serial)
        before = TAILQ_PREV(before, providers, entry);
    if (before == NULL)
        TAILQ_INSERT_HEAD(&all, provider, entry);
    else
        TAILQ_INSERT_AFTER(&all, before, provider, entry);

    if (provider->record.n_refreshes > 0 && report_refresh != NULL)
        report_refresh();
}

void
providers_watch_refreshes(void (*installed)(void))
{
    report_refresh = installed;
}

void
provider_discard(struct provider *provider)
{
    cleanup_free char *key = key_of(provider->workspace, provider->name);

    if (table_get(&by_name, key) == provider) {
        table_remove(&by_name, key);
        TAILQ_REMOVE(&all, provider, entry);
    }
    arena_free(&provider->arena);
    free(provider);
}

const RefreshState *
provider_refresh(const struct provider *provider, const char *key)
{
    for (size_t i = 0; i < provider->record.n_refreshes; i++) {
        if (text_equal(provider->record.refreshes[i]->key, key))
            return provider->record.refreshes[i];
    }
    return NULL;
}

void
provider_set_refresh(struct provider *provider, const char *key, const RefreshState *state)
{
    ProviderRecord *record = &provider->record;
    RefreshState **states = arena_alloc(&provider->arena, record->n_refreshes + 1, sizeof(void *));
    bool is_new = provider_refresh(provider, key) == NULL;
    size_t count = 0;

    for (size_t i = 0; i < record->n_refreshes + is_new; i++) {
        if (i < record->n_refreshes && !text_equal(record->refreshes[i]->key, key))
            states[count++] = record->refreshes[i];
        else if (state != NULL)
            states[count++] = wire_copy(state, &provider->arena);
    }
    record->refreshes = states;
    record->n_refreshes = count;
}

const struct vault *
providers_vault(struct error *error)
{
    if (locked.code == ERROR_NONE)
        return &vault;

    *error = locked;
    return NULL;
}

/* Copies a row's record. The description must name that row, since the seal covers only it. */
static struct provider *
provider_new(const struct store_row *row, const ProviderRecord *record, struct error *error)
{
    struct provider *provider = xcalloc(1, sizeof(*provider));
    struct arena *arena = &provider->arena;

    provider->name = arena_strdup(arena, row->name);
    provider->workspace = arena_strdup(arena, row->workspace);
    provider->owner = arena_strdup(arena, row->owner);
    provider->record = *(ProviderRecord *)wire_copy(record, arena);

    Provider *description =
        wire_unpack(&provider__descriptor, slice_of(record->description), arena, error);
    if (description == NULL || description->metadata == NULL ||
        !text_equal(description->metadata->name, row->name) ||
        !text_equal(description->metadata->workspace, row->workspace)) {
        error_set(error, ERROR_DATA_LOSS, "the record of provider \"%s\" is damaged", row->name);
        provider_discard(provider);
        return NULL;
    }

    for (size_t i = 0; i < description->n_credentials; i++)
        description->credentials[i]->value = DRAFT_REDACTED;
    provider->description = description;
    return provider;
}

struct provider *
provider_seal(const Provider *draft, const char *owner, struct error *error)
{
    cleanup_arena struct arena arena = { .secret = true };
    const ObjectMeta *metadata = draft->metadata;
    const struct provider *old = provider_find(metadata->workspace, metadata->name);
    struct store_row row = { KIND, metadata->workspace, metadata->name, .owner = owner };
    ProviderRecord record = PROVIDER_RECORD__INIT;
    Provider description = *draft, secrets = PROVIDER__INIT;

    if (providers_vault(error) == NULL)
        return NULL;

    secrets.credentials = draft->credentials;
    secrets.n_credentials = draft->n_credentials;
    description.n_credentials = 0;
    for (size_t i = 0; i < draft->n_credentials; i++)
        MAP_PUT(&arena, &description, credentials, draft->credentials[i]->key, "");

    /* Whoever can write to the database thus cannot point a secret at another server. */
    struct slice context = wire_pack(&description, &arena);
    record.description = bytes_of(context, &arena);
    record.sealed =
        bytes_of(vault_seal(&vault, wire_pack(&secrets, &arena), context, &arena), &arena);
    record.serial = old != NULL ? old->record.serial : store_next_serial(last_serial);
    if (old != NULL) {
        record.refreshes = old->record.refreshes;
        record.n_refreshes = old->record.n_refreshes;
    }
    return provider_new(&row, &record, error);
}

Provider *
provider_unseal(const struct provider *provider, struct arena *arena, struct error *error)
{
    struct slice plain;

    if (providers_vault(error) == NULL)
        return NULL;
    if (!vault_unseal(&vault, slice_of(provider->record.sealed),
                      slice_of(provider->record.description), arena, &plain)) {
        error_set(error, ERROR_DATA_LOSS,
                  "the record of provider \"%s\" has been altered or damaged; delete the provider "
                  "and create it again",
                  provider->name);
        return NULL;
    }

    const Provider *secrets = wire_unpack(&provider__descriptor, plain, arena, error);
    if (secrets == NULL)
        return NULL;

    Provider *whole = wire_copy(provider->description, arena);
    whole->credentials = secrets->credentials;
    whole->n_credentials = secrets->n_credentials;
    return whole;
}

struct store_row
provider_row(const struct provider *provider, struct arena *arena)
{
    return (struct store_row){
        .kind = KIND,
        .workspace = arena_strdup(arena, provider->workspace),
        .name = arena_strdup(arena, provider->name),
        .owner = arena_strdup(arena, provider->owner),
        .body = wire_pack(&provider->record, arena),
    };
}

static int
open_vault(const char *key_path, struct error *error)
{
    const struct provider *provider;

    if (vault_open(&vault, key_path, TAILQ_EMPTY(&all), error) < 0)
        return -1;

    /* One that matches is enough: the others are damaged, and each says so when it is used. */
    TAILQ_FOREACH(provider, &all, entry) {
        if (vault_has_key_of(&vault, slice_of(provider->record.sealed)))
            return 0;
    }
    if (TAILQ_EMPTY(&all))
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s is not the key that their secrets were stored with", key_path);
}

static int
compare_serials(const void *left, const void *right)
{
    uint64_t a = (*(struct provider *const *)left)->record.serial;
    uint64_t b = (*(struct provider *const *)right)->record.serial;

    return (a > b) - (a < b);
}

static struct provider *
read_row(const struct store_row *row, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const ProviderRecord *record =
        wire_unpack(&provider_record__descriptor, row->body, &arena, error);
    struct provider *provider = record == NULL ? NULL : provider_new(row, record, error);

    if (provider == NULL)
        error_wrap(error, "cannot read provider \"%s\" from the database", row->name);
    return provider;
}

static void
follow(UNUSED void *context, const struct store_change *change)
{
    struct provider *old = provider_find(change->row.workspace, change->row.name);
    struct error error;

    if (change->action == STORE_PUT) {
        struct provider *provider = read_row(&change->row, &error);

        if (provider == NULL)
            log_fatal("%s", error.message);
        provider->leaving = old != NULL && old->leaving;
        provider_install(provider);
    } else if (old != NULL) {
        provider_discard(old);
    }
    store_after_news(report_news);
}

const char *
providers_key_fingerprint(struct arena *arena)
{
    char *digits = arena_alloc(arena, 2 * VAULT_FINGERPRINT_SIZE + 1, 1);

    text_hex(digits, vault.fingerprint, VAULT_FINGERPRINT_SIZE);
    return digits;
}

int
providers_load(const char *key_path, loop_callback *news, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows rows;

    report_news = news;
    if (store_load(KIND, &arena, &rows, error) < 0)
        return -1;

    struct provider **loaded = arena_alloc(&arena, rows.count, sizeof(struct provider *));
    for (size_t i = 0; i < rows.count; i++) {
        if ((loaded[i] = read_row(&rows.items[i], error)) == NULL)
            return -1;
    }
    qsort(loaded, rows.count, sizeof(struct provider *), compare_serials);
    for (size_t i = 0; i < rows.count; i++)
        provider_install(loaded[i]);
    store_follow(KIND, follow, NULL);

    if (open_vault(key_path, error) == 0)
        return 0;
    if (rows.count == 0)
        return error_wrap(error, "the key for providers' secrets");

    error_set(&locked, ERROR_FAILED_PRECONDITION,
              "the providers are locked: %s. Put their key back and restart the gateway; if it is "
              "lost, delete the providers and then restart",
              error->message);
    log_error("%s", locked.message);
    return 0;
}
