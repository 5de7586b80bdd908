/*
 * Folding one rule into another; both are in canonical form. A rule lets each of its binaries reach
 * each of its endpoints, so a fold can grant pairs that neither rule had. It is refused unless the
 * incoming rule names them all.
 */
#pragma once

#include <stdbool.h>

#include "policy/place.h"
#include "proto/messages.h"

/* Whether the rules have endpoints with the same host and path, and a port in common. */
bool merge_rules_overlap(const NetworkPolicyRule *, const NetworkPolicyRule *);

/* The folded rule, which shares parts with both and changes neither; or NULL. */
NetworkPolicyRule *merge_rules(const NetworkPolicyRule *existing, const NetworkPolicyRule *incoming,
                               const struct place *);

/* Adds the allow and deny rules of `incoming` that the endpoint lacks. */
void merge_request_rules(NetworkEndpoint *, const NetworkEndpoint *incoming, const struct place *);

/* Whether `rule` has every binary of `other`. */
bool merge_has_binaries(const NetworkPolicyRule *rule, const NetworkPolicyRule *other);
