/* What commands of every group do with a sandbox: choose it, list, wait for and delete it. */
#pragma once

#include "cli/context.h"
#include "cli/output.h"

/* `given`, or if that is NULL the sandbox last used with this gateway and workspace. */
const char *sandbox_choose(struct context *, const char *given, struct error *);

/* Makes it the last used, in the file that NVIDIA's CLI reads too. A failure is only logged. */
void sandbox_remember(struct context *, const char *name);
void sandbox_forget(struct context *, const char *name);

/* Adds what to do next to a gateway's error about this sandbox, where it can. Returns -1. */
int sandbox_advise(const char *name, struct error *);

const char *sandbox_phase_name(SandboxPhase);
enum style sandbox_phase_style(SandboxPhase);

/* As --restart-policy spells it. */
const char *sandbox_restart_policy_name(SandboxRestartPolicy);

/* Returns the sandbox, in which `metadata` and `status` are never NULL, or NULL for a NULL reply.
 */
Sandbox *sandbox_of_reply(struct context *, SandboxResponse *reply, struct error *);

struct sandboxes {
    Sandbox **items; /* in the context's arena, and each as from sandbox_of_reply */
    size_t count;
};

/* Pages through the sandboxes that the request selects, until it has `limit` of them. */
int sandbox_list(struct context *, ListSandboxesRequest *, size_t limit, struct sandboxes *,
                 struct error *);

/*
 * Waits, showing the platform's events, until the sandbox is in the wanted phase, and returns it
 * as it then is. Fails with the cause if it comes to rest in another.
 */
Sandbox *sandbox_await(struct context *, Sandbox *, SandboxPhase wanted, struct error *);

/* Deletes several at a time, and reports each on `out`. Returns the exit status, or -1. */
int sandbox_delete(struct context *, struct strings names, bool allow_missing, FILE *out,
                   struct error *);

/* With the field names of NVIDIA's CLI. */
json_t *sandbox_document(struct context *, const Sandbox *);
