/* What a profile must be like to be stored. Pure. */
#pragma once

#include "proto/messages.h"
#include "proto/wire.h"

#define PROFILE_MAX_ID 63
#define PROFILE_MAX_SIZE (256 * KIB)
#define PROFILE_MAX_SECONDS (366 * 24 * 3600)

/* A copy with its endpoints and binaries in a policy's canonical form. An error names its field. */
ProviderProfile *profile_accept(const ProviderProfile *, struct arena *, struct error *);

/* The credential that has this variable, or else this name, or NULL. */
const ProviderProfileCredential *profile_credential(const ProviderProfile *, const char *key);

/* Whether the gateway gets tokens by this strategy. */
bool profile_strategy_mints(ProviderCredentialRefreshStrategy);

/* Refuses, by name, those that are a cloud's own. */
int profile_check_strategy(ProviderCredentialRefreshStrategy, struct error *);

/* Whether a provider of this profile is of no use until it is given a secret. */
bool profile_needs_secret(const ProviderProfile *);
