/* The one set of checks for policies from files, from the wire and from merges. */
#pragma once

#include "policy/place.h"
#include "proto/messages.h"

#define VALIDATE_MAX_PATHS 256
#define VALIDATE_MAX_ITEMS 4096

/* Checks each value in a policy, or in any message of one, on its own. */
int validate_fields(const void *message, const struct place *);

/* Checks everything, and returns the canonical form in the review's arena. */
SandboxPolicy *validate_policy(const SandboxPolicy *, const struct review *);

/* Part of validate_policy, for an endpoint whose fields are valid one by one. */
int validate_requests(const NetworkEndpoint *, const struct place *);
