/* Get, list, start, stop, suspend, resume and delete. */
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/describe.h"
#include "gateway/api/listing.h"
#include "gateway/api/waiter.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/lifecycle/mirror.h"
#include "gateway/lifecycle/sleep.h"

/* Within the SDK's deadline of 30 seconds. */
#define PATIENCE_MS 20000

/* Lives in the call's arena. */
struct discard {
    struct rpc_call *call;
    const char *id;
};

void
api_get_sandbox(struct rpc_call *call, const void *message)
{
    const GetSandboxRequest *request = message;
    struct error error;
    struct sandbox *sandbox = scope_sandbox(call, request->workspace_scope, request->name, &error);

    if (sandbox == NULL)
        rpc_fail(call, &error);
    else
        reply_with_sandbox(call, sandbox_describe(sandbox, rpc_arena(call)));
}

void
api_list_sandboxes(struct rpc_call *call, const void *message)
{
    const ListSandboxesRequest *request = message;
    struct arena *arena = rpc_arena(call);
    struct listing listing;
    struct error error;

    if (listing_open(&listing, call, request->workspace_scope, request->label_selector,
                     request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    for (struct sandbox *sandbox = NULL;
         !page_is_full(&listing.page) && (sandbox = sandbox_next(sandbox));) {
        if (listing_wants(&listing, sandbox->record->metadata, sandbox->record->serial))
            page_add(&listing.page, sandbox_describe(sandbox, arena));
    }

    ListSandboxesResponse response = LIST_SANDBOXES_RESPONSE__INIT;
    response.sandboxes = (Sandbox **)listing.page.items;
    response.n_sandboxes = listing.page.count;
    response.next_page_token = listing.page.next_token;
    rpc_reply(call, &response);
}

/* For start, stop, suspend and resume. */
static bool
judge_change(struct rpc_call *call, struct sandbox *sandbox, enum sandbox_news news, bool slow)
{
    bool failed = sandbox->failure.code != ERROR_NONE;
    bool moving = sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_STARTING ||
                  sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_STOPPING;
    struct error error;

    if (news == SANDBOX_GONE) {
        error_set(&error, ERROR_ABORTED, "sandbox \"%s\" was deleted meanwhile", sandbox->name);
        rpc_fail(call, &error);
    } else if (news == SANDBOX_FAILED) {
        rpc_fail(call, &sandbox->failure);
    } else if (slow || (!failed && !moving && lifecycle_is_settled(sandbox))) {
        reply_with_sandbox(call, sandbox_describe(sandbox, rpc_arena(call)));
    } else {
        return false;
    }
    return true;
}

static void
change_suspension(struct rpc_call *call, struct sandbox *sandbox, bool suspended)
{
    struct error error;

    if (sleep_request(sandbox, suspended, &error) < 0)
        rpc_fail(call, &error);
    else
        waiter_start(call, sandbox, PATIENCE_MS, judge_change);
}

void
api_suspend_sandbox(struct rpc_call *call, const void *message)
{
    const SuspendSandboxRequest *request = message;
    struct error error;
    struct sandbox *sandbox = scope_sandbox(call, request->workspace_scope, request->name, &error);

    if (sandbox == NULL)
        rpc_fail(call, &error);
    else
        change_suspension(call, sandbox, true);
}

/* Its processes ended while it was suspended, as they do when the host restarts. */
static void
restart(struct rpc_call *call, struct sandbox *sandbox, bool is_allowed)
{
    struct error error;

    if (!is_allowed)
        error_set(&error, ERROR_FAILED_PRECONDITION,
                  "sandbox \"%s\" cannot be resumed, but can be started afresh with its files: %s",
                  sandbox->name, sandbox->failure.message);

    if (!is_allowed || lifecycle_request(sandbox, INTENT__RUN, &error) < 0)
        rpc_fail(call, &error);
    else
        waiter_start(call, sandbox, PATIENCE_MS, judge_change);
}

void
api_resume_sandbox(struct rpc_call *call, const void *message)
{
    const ResumeSandboxRequest *request = message;
    struct error error;
    struct sandbox *sandbox = scope_sandbox(call, request->workspace_scope, request->name, &error);

    if (sandbox == NULL)
        rpc_fail(call, &error);
    else if (sandbox->record->suspended && sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_ERROR)
        restart(call, sandbox, request->restart_if_restore_fails);
    else
        change_suspension(call, sandbox, false);
}

static void
change(struct rpc_call *call, const WorkspaceSelector *scope, const char *name, Intent intent,
       SandboxPhase goal)
{
    struct error error;
    struct sandbox *sandbox = scope_sandbox(call, scope, name, &error);

    if (sandbox != NULL && sandbox->phase == goal && sandbox->record->intent == intent)
        reply_with_sandbox(call, sandbox_describe(sandbox, rpc_arena(call)));
    else if (sandbox != NULL && intent == INTENT__RUN && sandbox->record->intent == intent &&
             sandbox_is_running(sandbox))
        change_suspension(call, sandbox, false); /* Older clients see it as Stopped. */
    else if (sandbox == NULL || lifecycle_request(sandbox, intent, &error) < 0)
        rpc_fail(call, &error);
    else
        waiter_start(call, sandbox, PATIENCE_MS, judge_change);
}

void
api_start_sandbox(struct rpc_call *call, const void *message)
{
    const StartSandboxRequest *request = message;

    change(call, request->workspace_scope, request->name, INTENT__RUN,
           SANDBOX_PHASE__SANDBOX_PHASE_READY);
}

void
api_stop_sandbox(struct rpc_call *call, const void *message)
{
    const StopSandboxRequest *request = message;

    change(call, request->workspace_scope, request->name, INTENT__STOP,
           SANDBOX_PHASE__SANDBOX_PHASE_STOPPED);
}

static void
reply_deleted(struct rpc_call *call, DeletionOutcome outcome, const char *id)
{
    DeleteSandboxResponse response = DELETE_SANDBOX_RESPONSE__INIT;

    response.outcome = outcome;
    response.sandbox_id = id;
    rpc_reply(call, &response);
}

static bool
judge_delete(struct rpc_call *call, struct sandbox *sandbox, enum sandbox_news news, bool slow)
{
    bool deleting = sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_DELETING;

    /* With no driver, only its record has gone. */
    if (news == SANDBOX_GONE && sandbox->driver == NULL)
        reply_deleted(call, DELETION_OUTCOME__DELETION_OUTCOME_ACCEPTED, sandbox->id);
    else if (news == SANDBOX_GONE)
        reply_deleted(call, DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED, sandbox->id);
    else if (deleting && news == SANDBOX_FAILED)
        rpc_fail(call, &sandbox->failure);
    else if (deleting && slow)
        reply_deleted(call, DELETION_OUTCOME__DELETION_OUTCOME_ACCEPTED, sandbox->id);
    else
        return false;
    return true;
}

static void
discarded(void *context, const struct error *error)
{
    const struct discard *discard = context;

    if (error != NULL)
        rpc_fail(discard->call, error);
    else
        reply_deleted(discard->call, DELETION_OUTCOME__DELETION_OUTCOME_ACCEPTED, discard->id);
}

/* Its gateway is down, and may never be back. */
static void
discard(struct rpc_call *call, struct sandbox *sandbox)
{
    struct discard *discard = arena_new(rpc_arena(call), struct discard);

    *discard = (struct discard){ call, arena_strdup(rpc_arena(call), sandbox->id) };
    mirror_discard(sandbox, discarded, discard);
}

void
api_delete_sandbox(struct rpc_call *call, const void *message)
{
    const DeleteSandboxRequest *request = message;
    struct error error;
    struct sandbox *sandbox = scope_sandbox(call, request->workspace_scope, request->name, &error);

    if (sandbox == NULL && error.code == ERROR_NOT_FOUND && request->allow_missing)
        reply_deleted(call, DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT, "");
    else if (sandbox != NULL && mirror_is_orphaned(sandbox))
        discard(call, sandbox);
    else if (sandbox == NULL || lifecycle_request(sandbox, INTENT__DELETE, &error) < 0)
        rpc_fail(call, &error);
    else
        waiter_start(call, sandbox, PATIENCE_MS, judge_delete);
}
