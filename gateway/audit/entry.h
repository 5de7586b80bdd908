/*
 * One record of the audit log, from the start of what it tells of until the end.
 *
 * A call has an entry without asking (calls.h). What the gateway does by itself needs audit_note.
 * Where no log is kept an entry is NULL, and every function here takes that. None waits or fails.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "nacre/approvals.pb-c.h"
#include "nacre/link.pb-c.h"

/* A whole record of the gateway's own doing. The sandbox and the argument may be NULL. */
void audit_note(const char *action, const struct sandbox *, const char *argument);

/* `action` is a constant. The caller is "" for the gateway, and the sandbox may be NULL. */
struct audit_entry *audit_begin(const char *action, const char *caller, const struct sandbox *);

/* If that replaces another sandbox, as in a fork, the first is kept as the argument `source`. */
void audit_set_sandbox(struct audit_entry *, const char *workspace, const char *name,
                       const char *id);

/* Past the limit on their size, arguments are dropped, the record says so, and there is no room. */
void audit_add_argument(struct audit_entry *, const char *text);
bool audit_has_room(const struct audit_entry *);

/* Makes it the record of a command. Of the environment, only the Exec's own names are kept. */
void audit_set_command(struct audit_entry *, const struct sandbox *, const Link__Exec *);

/* After that. Input is counted, and its start is kept if it is a script. */
void audit_count_input(struct audit_entry *, struct slice bytes);
void audit_count_unseen_input(struct audit_entry *, uint64_t size);
void audit_count_output(struct audit_entry *, uint64_t size);
void audit_set_exit(struct audit_entry *, uint32_t code, bool timed_out, bool truncated);

/* Also after it: the command waits for a request, a pattern has freed it, or it has its decision.
 */
void audit_set_pending(struct audit_entry *, const char *id);
void audit_set_pattern(struct audit_entry *, const char *pattern);
void audit_set_decision(struct audit_entry *, const Approval *);

/* Keeps what is known so far, which becomes the record if the gateway dies. */
void audit_save(struct audit_entry *);

/* Appends the record and frees the entry. `error` is NULL for success. */
void audit_end(struct audit_entry *, const struct error *);

/*
 * A main process may outlive the gateway, so its start and its exit have a record each. The start
 * sets the time in the sandbox's record, for the caller to save. The decision, and the pattern that
 * freed it, may be NULL.
 */
void audit_main_started(struct sandbox *, const Link__Exec *, const Approval *,
                        const char *pattern);
void audit_main_exited(const struct sandbox *, uint32_t code);
