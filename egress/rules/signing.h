/* Signs a request for AWS, with keys that the sandbox never has, in place of its own signature. */
#pragma once

#include "egress/rules/judge.h"

#define SIGNING_MAX_BODY (10 * MIB)

/*
 * The last step of a plan, as `endpoint` of the policy says. If the signature covers the body and
 * `has_body` is false, it only asks for that.
 */
int signing_apply(const NetworkEndpoint *endpoint, const struct url *, const struct head *request,
                  bool has_body, struct plan *, struct ruling *);
