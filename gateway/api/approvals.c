/* ListApprovals, WatchApprovals and DecideApproval. */
#include "gateway/oversight/approvals.h"

#include "base/text.h"
#include "gateway/api/api.h"
#include "gateway/api/page.h"
#include "gateway/sandbox/spec.h"

#define MAX_REASON 4096

/* Lives in the call's arena. */
struct watch {
    struct approvals_subscriber subscriber;
    struct rpc_call *call;
    const WatchApprovalsRequest *request;

    /* Copies of ids, by id: another gateway's request may turn up behind newer ones. */
    struct table sent;
};

struct decision {
    struct rpc_call *call;
    DecideApprovalResponse response;
};

static bool
is_wanted(const ApprovalRecord *record, const char *sandbox)
{
    const HeldCommand *held = record->approval->held;

    return approvals_is_open(record) &&
           (text_empty(sandbox) || text_equal(sandbox, held->sandbox) ||
            text_equal(sandbox, held->sandbox_id));
}

void
api_list_approvals(struct rpc_call *call, const void *message)
{
    const ListApprovalsRequest *request = message;
    ListApprovalsResponse response = LIST_APPROVALS_RESPONSE__INIT;
    struct records records = approvals_list(rpc_arena(call));
    struct page page;
    struct error error;

    if (page_open(&page, rpc_arena(call), request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    for (size_t i = 0; i < records.count && !page_is_full(&page); i++) {
        const ApprovalRecord *record = records.items[i];

        if (is_wanted(record, request->sandbox) && page_wants(&page, record->serial))
            page_add(&page, record->approval);
    }

    response.approvals = (Approval **)page.items;
    response.n_approvals = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}

static void
send_closed(struct watch *watch)
{
    cleanup_free void **ids = table_values(&watch->sent);

    for (size_t i = watch->sent.count; i-- > 0;) {
        const ApprovalRecord *record = approvals_get(ids[i]);
        Approval closed = APPROVAL__INIT;

        if (!approvals_is_settled(ids[i]) || (record != NULL && approvals_is_open(record)))
            continue;

        closed.id = ids[i];
        closed.state = APPROVAL_STATE(EXPIRED);
        if (record != NULL && record->approval->state != APPROVAL_STATE(PENDING)) {
            closed.state = record->approval->state;
            closed.decider = record->approval->decider;
        }
        if (watch->request->follow_decisions)
            rpc_send(watch->call, &closed);
        free(table_remove(&watch->sent, closed.id));
    }
}

static void
send_new(void *context)
{
    cleanup_arena struct arena arena = { 0 };
    struct watch *watch = context;
    struct records records = approvals_list(&arena);

    send_closed(watch);
    for (size_t i = 0; i < records.count && !rpc_is_congested(watch->call); i++) {
        const ApprovalRecord *record = records.items[i];
        const char *id = record->approval->id;

        if (table_get(&watch->sent, id) == NULL && is_wanted(record, watch->request->sandbox) &&
            approvals_is_settled(id)) {
            rpc_send(watch->call, record->approval);
            table_put(&watch->sent, id, xstrdup(id));
        }
    }
}

static void
approvals_changed(struct approvals_subscriber *subscriber)
{
    send_new(CONTAINER_OF(subscriber, struct watch, subscriber));
}

static void
watch_cancelled(void *context)
{
    struct watch *watch = context;

    approvals_unsubscribe(&watch->subscriber);
    table_free(&watch->sent, free);
    rpc_fail(watch->call, &rpc_caller_gone);
}

void
api_watch_approvals(struct rpc_call *call, const void *message)
{
    static const struct rpc_events events = { .cancelled = watch_cancelled, .drained = send_new };
    struct watch *watch = arena_new(rpc_arena(call), struct watch);

    watch->subscriber.changed = approvals_changed;
    watch->call = call;
    watch->request = message;
    approvals_subscribe(&watch->subscriber);
    rpc_attend(call, &events, watch);
    rpc_send_headers(call);
}

static int
check_decision(const DecideApprovalRequest *request, struct error *error)
{
    if (strlen(request->reason) > MAX_REASON)
        return error_invalid(error, "reason", "longer than %d bytes", MAX_REASON);
    if (request->decision == APPROVAL_STATE(EDITED))
        return spec_check_command("command", request->command, request->n_command, error);

    if (request->decision != APPROVAL_STATE(APPROVED) &&
        request->decision != APPROVAL_STATE(REJECTED))
        return error_invalid(error, "decision", "must be APPROVED, EDITED or REJECTED");
    if (request->n_command > 0)
        return error_invalid(error, "command", "goes only with the decision EDITED");
    return 0;
}

static void
decision_stored(void *context, const struct error *error)
{
    const struct decision *decision = context;

    if (error != NULL)
        rpc_fail(decision->call, error);
    else
        rpc_reply(decision->call, &decision->response);
}

void
api_decide_approval(struct rpc_call *call, const void *message)
{
    const DecideApprovalRequest *request = message;
    struct decision *decision = arena_new(rpc_arena(call), struct decision);
    struct error error;

    *decision = (struct decision){ call, DECIDE_APPROVAL_RESPONSE__INIT };
    if (check_decision(request, &error) < 0 ||
        approvals_decide(request, rpc_caller(call)->name, decision_stored, decision, &error) < 0)
        rpc_fail(call, &error);
    else
        decision->response.approval =
            wire_copy(approvals_get(request->id)->approval, rpc_arena(call));
}
