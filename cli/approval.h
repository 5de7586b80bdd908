/*
 * A request for approval as the approver sees it. Its text is the caller's, who may want to
 * mislead: so nothing is left out, and nothing in it can pass for a line of ours or move the
 * cursor.
 */
#pragma once

#include "cli/context.h"
#include "cli/output.h"
#include "nacre/approvals.pb-c.h"

#define APPROVALS(name, reply) METHOD("nacre.v1.Approvals", name, reply)

/* Gives every field, for a page or a screen. A line of input has the label "|" or "!". */
typedef void approval_field(void *state, const char *label, enum style, const char *text);
void approval_describe(const Approval *, approval_field *, void *state);

/* Both take an Approval, as a listing has them do. */
void approval_print(const void *item);
json_t *approval_document(struct context *, const void *item);
