/*
 * Where a provider's secrets may go from one sandbox. Its config, its type or its profile says so.
 * Only a profile with no endpoints leaves that to the `credential_binding` of a sandbox's policy.
 */
#pragma once

#include "gateway/provider/endpoints.h"
#include "proto/messages.h"

/* `policy` may be NULL. */
int binding_endpoints(const Provider *, const SandboxPolicy *policy, struct arena *,
                      struct endpoints *, struct error *);

/*
 * Whether each binding of a canonical policy names one of these providers that can be bound, and
 * each endpoint that signs has keys. `workspace` is NULL for the global policy.
 */
int binding_check(const SandboxPolicy *, const char *workspace, struct strings providers,
                  struct error *);
