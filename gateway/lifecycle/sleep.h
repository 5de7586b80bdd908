/*
 * Suspending a sandbox, and letting an idle one sleep. Both are the one lasting freeze
 * (sandbox/freeze.h).
 *
 * Suspension is recorded, and is a phase. Sleep is neither: the sandbox stays Ready, and a later
 * gateway learns of it from the supervisor.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* Takes a supervisor that has become ready into phase Ready or Suspending. */
void sleep_begin(struct sandbox *, bool is_frozen);

/* The link has been closed. */
void sleep_end(struct sandbox *);

/* Suspends or resumes. How it ends reaches the sandbox's observers, as in lifecycle.h. */
int sleep_request(struct sandbox *, bool suspended, struct error *);

/* Whether no request to suspend or resume is under way. */
bool sleep_is_settled(const struct sandbox *);
