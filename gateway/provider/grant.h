/* What a sandbox gets from providers: placeholders for its commands, and secrets for its egress. */
#pragma once

#include "gateway/provider/provider.h"
#include "gateway/sandbox/sandbox.h"
#include "nacre/egress.pb-c.h"
#include "nacre/link.pb-c.h"

#define GRANT_MAX_PROVIDERS 32

/* Whether one sandbox may have all of these: each can be used, and no two set the same variable. */
int grant_check(const char *workspace, const char *const *names, size_t count, struct error *);

/* The same for a new sandbox's spec, whose policy may bind them. It drops repeats. */
int grant_accept(const char *workspace, SandboxSpec *, struct arena *, struct error *);

/* Whether a provider may become `draft`, beside the other providers of the sandboxes that have it.
 */
int grant_check_update(const Provider *draft, struct error *);

/* The names of its providers. They point into the sandbox. */
struct strings grant_attached(const struct sandbox *);

/* The sandboxes that have the provider attached. NULL gives the first. */
struct sandbox *grant_next_holder(const struct sandbox *, const char *workspace, const char *name);

#define GRANT_PLACEHOLDER "openshell:resolve:env:"

/*
 * Gives a command NAME=openshell:resolve:env:NAME for each credential that the sandbox has now,
 * over the sandbox's variables and under the command's own. Takes NULL for no command.
 */
void grant_add_placeholders(const struct sandbox *, Link__Exec *, struct arena *);

/*
 * Fills in the credentials and the inference route, and marks the arena as secret. What cannot be
 * had is left out, with the reason in the sandbox's log.
 */
void grant_add_secrets(struct sandbox *, Egress__Configure *, struct arena *);
