/* The network rules that attached providers add to a policy, where the operator has asked for them.
 */
#pragma once

#include "config/provider_types.h"
#include "gateway/sandbox/sandbox.h"

/* Replaces the policy's array of rules with a longer one. A type that names no programs adds none.
 */
void rules_add_providers(const struct sandbox *, SandboxPolicy *, struct arena *);

/* What a built-in type allows at those endpoints. The rule has no name, and may be empty. */
NetworkPolicyRule *rules_of_type(const struct provider_type *, const char *endpoints,
                                 struct arena *);
