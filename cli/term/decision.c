#include "cli/term/decision.h"

#include "cli/approval.h"

static struct call *
decide_command(struct connection *connection, const struct item *item, bool approves)
{
    DecideApprovalRequest request = DECIDE_APPROVAL_REQUEST__INIT;

    request.id = item->id;
    request.decision = approves ? APPROVAL_STATE__APPROVAL_STATE_APPROVED
                                : APPROVAL_STATE__APPROVAL_STATE_REJECTED;
    return call_ask(connection, APPROVALS(DecideApproval, decide_approval_response), &request,
                    CONTEXT_QUICK_MS);
}

static struct call *
decide_rule(struct connection *connection, const struct item *item, bool approves)
{
    ApproveDraftChunkRequest approval = APPROVE_DRAFT_CHUNK_REQUEST__INIT;
    RejectDraftChunkRequest rejection = REJECT_DRAFT_CHUNK_REQUEST__INIT;
    WorkspaceSelector scope = WORKSPACE_SELECTOR__INIT;

    scope.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
    scope.workspace = item->workspace;
    approval.workspace_scope = rejection.workspace_scope = &scope;
    approval.sandbox = rejection.sandbox = item->sandbox_id;
    approval.chunk_id = rejection.chunk_id = item->id;

    /* With this, the gateway refuses if the rule is no longer the one on the screen. */
    approval.review_token = item->chunk->review_token;

    if (approves)
        return call_ask(connection, OPENSHELL(ApproveDraftChunk, approve_draft_chunk_response),
                        &approval, CONTEXT_QUICK_MS);
    return call_ask(connection, OPENSHELL(RejectDraftChunk, reject_draft_chunk_response),
                    &rejection, CONTEXT_QUICK_MS);
}

void
decision_send(struct decision *decision, struct connection *connection, const struct item *item,
              bool approves)
{
    struct arena *arena = &decision->arena;
    bool is_rule = item->kind == ITEM_RULE;

    decision->call = (is_rule ? decide_rule : decide_command)(connection, item, approves);
    decision->approves = approves;
    decision->kind = item->kind;
    decision->sandbox_id = arena_strdup(arena, item->sandbox_id);
    decision->id = arena_strdup(arena, item->id);
    decision->subject =
        arena_printf(arena, "%s %s for %s", is_rule ? "rule" : "request",
                     is_rule ? item->chunk->rule_name : item->id, item->sandbox_name);
}

void
decision_poll(struct decision *decision, struct overview *overview)
{
    struct list *waiting = &overview->lists[PANEL_WAITING];
    struct error error = { .message = "the gateway gave no answer" };
    void *reply;

    if (decision->call == NULL)
        return;

    enum call_state state = call_poll(decision->call, &decision->arena, &reply, &error);
    if (state == CALL_WAITING)
        return;

    struct item *item = list_find(waiting, decision->kind, decision->sandbox_id, decision->id);
    if (state == CALL_MESSAGE && item != NULL)
        list_remove(waiting, item);

    if (state == CALL_MESSAGE)
        overview_notify(overview, STYLE_GOOD, "✓ %s %s",
                        decision->approves ? "Approved" : "Rejected", decision->subject);
    else
        overview_notify(overview, STYLE_BAD, "Cannot %s it: %s",
                        decision->approves ? "approve" : "reject", error.message);
    decision_free(decision);
}

void
decision_free(struct decision *decision)
{
    call_free(&decision->call);
    arena_free(&decision->arena);
}
