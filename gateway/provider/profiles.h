/*
 * The profiles: those of a workspace, those that all workspaces share, and one for each built-in
 * type. On the event loop. A `scope` is a workspace, or "" for the shared ones. Results are copies.
 *
 * A profile says where secrets may go, so it is stored with a seal of the providers' key.
 */
#pragma once

#include "gateway/loop.h"
#include "gateway/store/collection.h"
#include "proto/messages.h"

#define PROFILES_MAX_COUNT 1000

/* Blocks: for start-up. `news` runs after another gateway has changed any. */
int profiles_load(loop_callback *news, struct error *);

size_t profiles_count(void);

/* In that scope alone. NULL if there is none. */
ProviderProfile *profile_stored(const char *scope, const char *id, struct arena *);

/* The scope's own, else a shared one, else a built-in one, else NULL. */
ProviderProfile *profile_find(const char *scope, const char *id, struct arena *);

/* Offers each that the scope can see, with a rising position as api/page.h wants it. */
typedef void profile_visitor(void *context, ProviderProfile *, uint64_t position);
void profiles_visit(const char *scope, struct arena *, profile_visitor *, void *context);

/* The one that a provider was made from, if its seal holds. It is NULL for a built-in type. */
int profile_of(const Provider *, struct arena *, const ProviderProfile **, struct error *);

/* `profile` is from profile_accept, and gains its scope and version. The key must be there. */
void profile_put(struct transaction *, const char *scope, ProviderProfile *profile);
void profile_remove(struct transaction *, const char *scope, const char *id);
void profiles_remove_all(struct transaction *, const char *workspace);
