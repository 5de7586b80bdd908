/* Makes drafts of a sandbox's denials. Nothing here changes a policy. */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "nacre/egress.pb-c.h"

#define DRAFTING_MAX_PENDING 100
#define DRAFTING_MAX_PENDING_FOR_HOST 25

/* Past this the oldest that has been decided is forgotten. */
#define DRAFTING_MAX_KEPT 250

/* Takes any decision, and does not trust it. */
void drafting_hear(struct sandbox *, const Egress__Decision *);
