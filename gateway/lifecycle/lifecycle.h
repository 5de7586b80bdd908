/*
 * Brings each sandbox to what was last asked of it: record the intent, act, record the result.
 *
 * These calls only begin something. How it ends reaches the sandbox's observers, never before the
 * call has returned: the new phase, SANDBOX_FAILED or SANDBOX_GONE. The same steps carry on after a
 * restart, from the stored intent.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "gateway/store/collection.h"
#include "nacre/link.pb-c.h"

void lifecycle_set_max_processes(uint32_t);

/* The record's name is free and its spec has been checked. One that is refused is soon GONE. */
struct sandbox *lifecycle_create(const SandboxRecord *, const char *owner);

/* A supervisor that has greeted and had no orders, and what its driver said of it. */
struct standby {
    struct link *link;
    struct arena arena;
    struct driver_link image;
    const Link__Hello *hello;
};

/*
 * The same for a sandbox that its driver has already started, and whose record has its authority.
 * Takes what the standby holds, and the transaction, in which the record is stored before the
 * supervisor gets any orders.
 */
struct sandbox *lifecycle_claim(const SandboxRecord *, const char *owner, const struct standby *,
                                struct transaction *);

/* Takes up a stored sandbox where an earlier gateway left it, unless another holds it. */
struct sandbox *lifecycle_adopt(const SandboxRecord *, const char *owner);

/*
 * Starts, stops or deletes, in place of any restart that is planned. One whose driver is missing
 * can only be deleted: its record goes, and the rest is swept up when the driver is next run.
 */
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

/* Whether it has changed gateways, and the new one has yet to join it. */
bool lifecycle_is_moving(const struct sandbox *);

/* Whether it has been stopped, and nothing of it runs. */
bool lifecycle_is_at_rest(const struct sandbox *);

/* Refuses a sandbox that has no files yet, or that is neither running nor at rest. */
int lifecycle_check_steady(const struct sandbox *, struct error *);

/* Between these, a steady sandbox is not freed, and its driver is given no other job for it. */
void lifecycle_pin(struct sandbox *);
void lifecycle_unpin(struct sandbox *);
