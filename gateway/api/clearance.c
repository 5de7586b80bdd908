#include "gateway/api/clearance.h"

#include "gateway/audit/calls.h"

/* Lives in the call's arena. */
struct clearance {
    LIST_ENTRY(clearance) entry;
    struct rpc_call *call;
    struct sandbox_observer observer;
    struct hold *hold;

    clearance_decided *decided;
    void *context;
};

static LIST_HEAD(, clearance) waiting;

static void
leave(struct clearance *clearance)
{
    LIST_REMOVE(clearance, entry);
    sandbox_unobserve(&clearance->observer);
    hold_free(clearance->hold);
}

static void
dismiss(struct clearance *clearance, enum error_code code, const char *why)
{
    struct error error;

    error_set(&error, code, "%s while the command waited for approval; it has not run", why);
    leave(clearance);
    rpc_fail(clearance->call, &error);
}

/* Not CANCELLED, after which a request_id counts as used. */
static void
call_cancelled(void *context)
{
    dismiss(context, ERROR_ABORTED, "the caller left");
}

static void
sandbox_changed(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    struct clearance *clearance = CONTAINER_OF(observer, struct clearance, observer);

    if (news == SANDBOX_MOVED)
        dismiss(clearance, ERROR_UNAVAILABLE, "the sandbox moved to another gateway");
    else if (news == SANDBOX_GONE || sandbox->phase != SANDBOX_PHASE__SANDBOX_PHASE_READY)
        dismiss(clearance, ERROR_FAILED_PRECONDITION, "the sandbox stopped being ready");
}

static void
ended(void *context, const Approval *decision, const struct error *error)
{
    struct clearance *clearance = context;
    struct sandbox *sandbox = clearance->observer.sandbox;

    clearance->hold = NULL;
    if (rpc_is_cancelled(clearance->call)) {
        call_cancelled(clearance);
        return;
    }

    leave(clearance);
    if (error != NULL)
        rpc_fail(clearance->call, error);
    else
        clearance->decided(clearance->context, sandbox, decision);
}

void
clearance_await(struct rpc_call *call, struct sandbox *sandbox, const HeldCommand *held,
                clearance_decided *decided, void *context)
{
    static const struct rpc_events events = { .cancelled = call_cancelled };
    struct clearance *clearance = arena_new(rpc_arena(call), struct clearance);
    struct error error;

    *clearance = (struct clearance){
        .call = call,
        .observer = { .notify = sandbox_changed },
        .hold = hold_begin(sandbox, held, ended, clearance, &error),
        .decided = decided,
        .context = context,
    };
    if (clearance->hold == NULL) {
        rpc_fail(call, &error);
        return;
    }

    LIST_INSERT_HEAD(&waiting, clearance, entry);
    sandbox_observe(sandbox, &clearance->observer);
    rpc_attend(call, &events, clearance);
    audit_set_pending(audit_entry_of(call), hold_id(clearance->hold));
    audit_save(audit_entry_of(call));
}

void
clearance_dismiss_all(void)
{
    while (!LIST_EMPTY(&waiting))
        dismiss(LIST_FIRST(&waiting), ERROR_UNAVAILABLE, "the gateway stopped");
}
