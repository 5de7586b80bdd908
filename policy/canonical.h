/* Copies in canonical form (see policy/policy.h) of messages that passed validate_fields. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "proto/messages.h"

SandboxPolicy *canonical_policy(struct arena *, const SandboxPolicy *);
NetworkPolicyRule *canonical_rule(struct arena *, const char *key, const NetworkPolicyRule *);

/* Of an absolute path: drops "." segments, and slashes that are repeated or last. */
const char *canonical_path(struct arena *, const char *path);

/* Keeps the array, which it sorts and rids of repeats. */
void canonical_set_ports(NetworkEndpoint *, uint32_t *ports, size_t count);

/* For an endpoint in canonical form. */
bool canonical_has_port(const NetworkEndpoint *, uint32_t port);
