/* One command's wait for a decision (approvals.h). */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "nacre/approvals.pb-c.h"
#include "nacre/link.pb-c.h"

/* The status of a command that may not run. */
#define HOLD_STATUS_REJECTED 126

/* What would run, but for its input. It points into the Exec and the sandbox, which has a link. */
HeldCommand *hold_describe(const struct sandbox *, const Link__Exec *, const char *caller,
                           struct arena *);

/*
 * The sandbox's pattern that frees a command, or NULL. None frees one with a folder, variables or
 * input of its own, which can make the same words do something else; but the input of `sh -s`, if
 * there is no more to come, is itself the command.
 */
const char *hold_find_pattern(const struct sandbox *, const Link__Exec *, struct slice input,
                              bool streamed);

/*
 * One of the two is NULL, and the hold is gone. The decision has been used up, durably, and lasts
 * until this returns.
 */
typedef void hold_ended(void *context, const Approval *, const struct error *);

/*
 * Takes up the request that an earlier try of the same command has left, or else makes one. The
 * callback runs on a later turn.
 */
struct hold *hold_begin(struct sandbox *, const HeldCommand *, hold_ended *, void *context,
                        struct error *);

const char *hold_id(const struct hold *);

/* Leaves the request for a retry. Takes NULL. */
void hold_free(struct hold *);

/* Why the command may not run, in words for its caller; or NULL if it may. */
const char *hold_refusal(const Approval *, struct arena *);

/* If the approver gave a command, points the Exec at that and returns true. */
bool hold_apply_edit(const Approval *, Link__Exec *);
