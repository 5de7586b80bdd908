/* The network rules that attached providers add to a policy, where the operator has asked for them.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* Replaces the policy's array of rules with a longer one. A type that names no programs adds none.
 */
void rules_add_providers(const struct sandbox *, SandboxPolicy *, struct arena *);
