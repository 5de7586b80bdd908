/*
 * Brings each sandbox to what was last asked of it: record the intent, act, record the result.
 *
 * These calls only begin something. How it ends reaches the sandbox's observers, never before the
 * call has returned: the new phase, SANDBOX_FAILED or SANDBOX_GONE. The same steps carry on after a
 * restart, from the stored intent.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

void lifecycle_set_max_processes(uint32_t);

/* The record's name is free and its spec has been checked. One that is refused is soon GONE. */
struct sandbox *lifecycle_create(const SandboxRecord *, const char *owner);

/* Takes up a stored sandbox where an earlier gateway left it. */
struct sandbox *lifecycle_adopt(const SandboxRecord *, const char *owner);

/* Starts, stops or deletes. */
int lifecycle_request(struct sandbox *, Intent, struct error *);

/* Deletes a sandbox whose first start has failed, and keeps its failure for those who wait. */
void lifecycle_abandon(struct sandbox *);

/*
 * Tries again whatever has not been achieved, because the driver says that things have changed.
 * Without `may_start`, a sandbox that should run is only joined, if it is running.
 */
void lifecycle_retry(struct sandbox *, bool may_start);

/* Whether nothing is under way. */
bool lifecycle_is_settled(const struct sandbox *);
