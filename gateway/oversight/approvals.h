/*
 * The stored requests for approval, from pending to decided to collected.
 *
 * A request takes one decision, and a decision is collected once, even among several gateways. Both
 * outlive their caller and the gateway. The holder of its sandbox sees to a request's expiry.
 */
#pragma once

#include <sys/queue.h>

#include "gateway/store/collection.h"
#include "nacre/oversight_records.pb-c.h"

#define APPROVAL_STATE(name) APPROVAL_STATE__APPROVAL_STATE_##name

/* Blocks: for start-up. */
int approvals_load(struct error *);

/* Oldest first, decided ones too. Good until the caller returns to the loop or makes a change. */
struct records approvals_list(struct arena *);

/* The same for one, or NULL. Unless it is settled, the store may yet refuse what it says. */
const ApprovalRecord *approvals_get(const char *id);
bool approvals_is_settled(const char *id);

/* Whether it can be decided now. */
bool approvals_is_open(const ApprovalRecord *);

/* For these three, `done` is as for store_write, and does not run if they fail at once. */
const ApprovalRecord *approvals_add(const HeldCommand *, const char *digest, uint64_t timeout_ms,
                                    store_written *done, void *context, struct error *);
int approvals_decide(const DecideApprovalRequest *, const char *decider, store_written *done,
                     void *context, struct error *);
void approvals_collect(const ApprovalRecord *, store_written *done, void *context);

/* Told, on a turn of its own, that requests may have changed. It may unsubscribe only itself. */
struct approvals_subscriber {
    TAILQ_ENTRY(approvals_subscriber) entry;
    void (*changed)(struct approvals_subscriber *);
};

/* The first notice comes unprompted. */
void approvals_subscribe(struct approvals_subscriber *);
void approvals_unsubscribe(struct approvals_subscriber *);
