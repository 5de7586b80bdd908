/* The OAuth scope that each RPC needs. OpenShell's RPCs have the ones that it gives them. Pure. */
#pragma once

#include "base/arena.h"

#define TOKEN_SCOPE_ALL "openshell:all"

/* "" if any genuine token will do, even one with no role. NULL if no token will. */
const char *token_scopes_needed(const char *method);

/* Without those that OpenID Connect itself defines. */
struct strings token_scopes_sift(struct strings scopes, struct arena *);
