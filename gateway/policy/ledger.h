/*
 * What has been set since a sandbox was created: numbered revisions of its policy, and its
 * settings. The gateway has a ledger too, for which every function here takes a NULL sandbox.
 *
 * A sandbox that was never updated costs nothing here. The newest policy is in memory, and older
 * ones are on disk. Results point into the ledger, and last until the caller returns to the loop.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "nacre/policy_records.pb-c.h"

#define LEDGER_MAX_REVISIONS 100

/* What another gateway has written. */
struct ledger_events {
    void (*changed)(struct sandbox *);
    void (*global_changed)(void *unused);
};

/* Blocks: for start-up. */
int ledger_load(const struct ledger_events *, struct error *);

/* What is stored, which is empty until the first write. */
const LedgerRecord *ledger_stored(const struct sandbox *);

/* NULL if the sandbox's image has yet to be seen, or if no global policy is set. */
SandboxPolicy *ledger_policy(const struct sandbox *);

/* The revision that is known to be in force, or 0. */
uint32_t ledger_active_version(const struct sandbox *);

/* A shallow copy, which includes a sandbox's first revision. Replace its arrays to change it. */
LedgerRecord *ledger_read(const struct sandbox *, struct arena *);

/* NULL if there is none. Version 0 is the newest. */
SandboxPolicyRevision *ledger_revision(const LedgerRecord *, uint32_t version);

/* Makes a canonical policy the newest revision of such a copy, and returns that revision. */
SandboxPolicyRevision *ledger_add_revision(LedgerRecord *, struct arena *, SandboxPolicy *);

/*
 * Stores such a copy, with at most one revision added, so that it survives a power cut. Only then
 * does it become the ledger. One write to a ledger may be under way, and none may begin once the
 * sandbox's deletion has been asked for: so the sandbox is still there when `done` is called.
 * `along`, which may be NULL, is stored with it.
 */
void ledger_write(struct sandbox *, const LedgerRecord *, const struct store_change *along,
                  store_written *done, void *context);

/* Notes that a revision is in force or, with an error, that it is not. */
void ledger_settle(const struct sandbox *, uint32_t version, const struct error *);

/* Reads a revision's policy into the arena. It may call back before it returns. */
typedef void ledger_fetched(void *context, SandboxPolicy *, const struct error *error);
void ledger_fetch(const struct sandbox *, uint32_t version, struct arena *, ledger_fetched *done,
                  void *context);

/* The changes that delete a sandbox's rows, along with its own. ledger_forget follows them. */
struct store_change ledger_removal(const struct sandbox *);
struct store_change ledger_revisions_removal(const struct sandbox *);
void ledger_forget(const struct sandbox *);
