/*
 * The providers, all in memory and all on the event loop. Their secrets stay sealed there too, and
 * are opened only into an arena that wipes them.
 *
 * A provider never changes: another takes its place once that is stored. A pointer to one is good
 * until the caller returns to the loop.
 */
#pragma once

#include "gateway/loop.h"
#include "gateway/provider/vault.h"
#include "gateway/store/store.h"
#include "nacre/provider_records.pb-c.h"
#include "openshell/datamodel.pb-c.h"

#define PROVIDER_MAX_COUNT 10000

struct provider {
    struct arena arena;
    const char *name;
    const char *workspace;
    const char *owner;
    Provider *description; /* as clients see it: every secret reads REDACTED */
    ProviderRecord record;

    bool leaving;           /* its deletion is being stored, so nothing new may come to need it */
    int64_t rests_until_ms; /* no refresh begins by itself before then */
    TAILQ_ENTRY(provider) entry;
};

/*
 * Blocks: for start-up. A key is made only while there is no provider. If the key is missing or
 * wrong, that is logged and the providers are locked: they can be listed and deleted, and no more.
 * `news` runs after another gateway has changed any.
 */
int providers_load(const char *key_path, loop_callback *news, struct error *);

/* From now on, `installed` runs whenever a provider that has a refresh is installed. */
void providers_watch_refreshes(void (*installed)(void));

/* NULL while the providers are locked. */
const struct vault *providers_vault(struct error *);

/* Tells keys apart, and gives nothing away. */
const char *providers_key_fingerprint(struct arena *);

struct provider *provider_find(const char *workspace, const char *name);
size_t provider_count(void);

/* Oldest first. NULL gives the first. */
struct provider *provider_next(const struct provider *);

/* A copy of its description with the secrets in it. Marks the arena as secret. */
Provider *provider_unseal(const struct provider *, struct arena *, struct error *);

/*
 * Seals a draft into a provider that is not yet listed. It keeps the place, and the refreshes, of
 * one of its name.
 */
struct provider *provider_seal(const Provider *draft, const char *owner, struct error *);

/* NULL if that credential is not refreshed. */
const RefreshState *provider_refresh(const struct provider *, const char *key);

/* For one that is not yet listed. Copies the state, and NULL removes it. */
void provider_set_refresh(struct provider *, const char *key, const RefreshState *);

/* All of it is in the arena. */
struct store_row provider_row(const struct provider *, struct arena *);

/* Takes the provider, and frees the one whose place it takes. */
void provider_install(struct provider *);

/* Frees a provider, whether it is listed or not. */
void provider_discard(struct provider *);
