/*
 * Inference routes: which provider and model a workspace's inference.local leads to. On the loop.
 *
 * A route names its provider, so it follows a rotation, and leads nowhere while there is no
 * provider of that name.
 */
#pragma once

#include "gateway/provider/provider.h"
#include "nacre/egress.pb-c.h"

#define ROUTE_LOCAL "inference.local"

/* OpenShell's second route, for its own use. It is kept for its clients, and leads nowhere. */
#define ROUTE_SYSTEM "sandbox-system"

/*
 * Blocks: for start-up. With `rule_required`, a policy must allow inference.local by a rule.
 * `news` runs after another gateway has changed a route.
 */
int routes_load(bool rule_required, loop_callback *news, struct error *);

/* NULL if it is not set. Good until the caller returns to the loop. */
const RouteRecord *route_find(const char *workspace, const char *name);

/* What stores the record, and what then copies it into memory. NULL removes the route. */
struct store_change route_change(const char *workspace, const char *name, const RouteRecord *,
                                 struct arena *);
void route_install(const char *workspace, const char *name, const RouteRecord *);

/* Where it leads now, with the provider's key. Marks the arena as secret. */
Egress__InferenceRoute *route_resolve(const char *workspace, const RouteRecord *, struct arena *,
                                      struct error *);
