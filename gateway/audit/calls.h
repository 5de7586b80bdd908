/*
 * Puts calls in the audit log. A method is taken for a change, and logged, unless its name starts
 * with one of the verbs in calls.c that promise only to read. So a new one cannot be forgotten.
 */
#pragma once

#include "gateway/audit/entry.h"
#include "gateway/rpc/rpc.h"

/* For each call, before its handler. It fails if the log is too far behind to take more. */
int audit_call(struct rpc_call *, const void *request, struct error *);

/*
 * The call's entry, which ends when the call does; or NULL. That of an exec has not been saved: its
 * handler describes the command, and saves it before the command starts.
 */
struct audit_entry *audit_entry_of(const struct rpc_call *);
