/*
 * What holds for a sandbox, once its own ledger, the gateway's and its providers are put together.
 * Results point into the gateway's state, and last until the caller returns to the loop.
 */
#pragma once

#include "gateway/policy/ledger.h"

/*
 * The sandbox's own policy with its providers' rules or, while there is a global policy, with that
 * one's network rules alone. NULL until the sandbox's image has been seen.
 */
SandboxPolicy *effective_policy(const struct sandbox *, struct arena *);

/*
 * The policy that a new sandbox starts under, given the one that its request or its image has
 * chosen: the sections that are fixed from now on are the global policy's, where that has them.
 */
SandboxPolicy *effective_first_policy(struct sandbox *, const SandboxPolicy *chosen, struct arena *,
                                      struct error *);

/*
 * Takes the rules that providers have added out of a canonical policy, so that what was read can be
 * set again. Refuses any other rule with a name like theirs. The sandbox may be NULL.
 */
int effective_strip_providers(const struct sandbox *, SandboxPolicy *, struct arena *,
                              struct error *);

/* A setting's value in one ledger, or NULL. */
SettingValue *effective_setting_in(const LedgerRecord *, const char *key);

/* The gateway's value, else the sandbox's, else none. */
EffectiveSetting effective_setting(const struct sandbox *, const char *key);

/* Rises with every change to what holds for the sandbox. */
uint64_t effective_config_revision(const struct sandbox *);
