#include "cli/term/follower.h"

#include "cli/context.h"

#define LOG_TAIL 100

struct follower {
    struct arena arena;
    struct overview *overview;
    const ObjectMeta *sandbox;
    WorkspaceSelector scope;
    int64_t last_line_ms;

    struct connection *connection;
    struct call *watch;
    struct call *drafts;
    bool drafts_are_due;
    enum error_code last_failure;
};

struct follower *
follower_new(struct overview *overview, const ObjectMeta *sandbox)
{
    struct follower *follower = xcalloc(1, sizeof *follower);

    follower->overview = overview;
    follower->sandbox = wire_copy(sandbox, &follower->arena);
    follower->scope = (WorkspaceSelector)WORKSPACE_SELECTOR__INIT;
    follower->scope.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
    follower->scope.workspace = follower->sandbox->workspace;
    return follower;
}

void
follower_free(struct follower *follower)
{
    struct list *waiting = &follower->overview->lists[PANEL_WAITING];

    list_mark(waiting, ITEM_RULE, follower->sandbox->id);
    list_sweep(waiting, "Gone with its sandbox");
    follower_stop(follower);
    arena_free(&follower->arena);
    free(follower);
}

static void
start_watch(struct follower *follower)
{
    cleanup_arena struct arena arena = { 0 };
    WatchSandboxRequest request = WATCH_SANDBOX_REQUEST__INIT;

    request.sandbox = follower->sandbox->id;
    request.workspace_scope = &follower->scope;
    request.follow_status = request.follow_logs = request.follow_events = true;
    request.log_tail_lines = LOG_TAIL;
    request.since_time = timestamp_from_ms(&arena, follower->last_line_ms + 1);
    follower->watch = call_ask(follower->connection, OPENSHELL(WatchSandbox, sandbox_stream_event),
                               &request, CALL_NO_DEADLINE);
}

static void
fetch_drafts_if_due(struct follower *follower)
{
    GetDraftPolicyRequest request = GET_DRAFT_POLICY_REQUEST__INIT;

    if (!follower->drafts_are_due || follower->drafts != NULL)
        return;

    request.sandbox = follower->sandbox->id;
    request.workspace_scope = &follower->scope;
    request.status_filter = "peek"; /* else `rule approve-all` would take them all for read */
    follower->drafts_are_due = false;
    follower->drafts =
        call_ask(follower->connection, OPENSHELL(GetDraftPolicy, get_draft_policy_response),
                 &request, CONTEXT_QUICK_MS);
}

void
follower_start(struct follower *follower, struct connection *connection)
{
    follower->connection = connection;
    if (follower->watch == NULL)
        start_watch(follower);
}

void
follower_stop(struct follower *follower)
{
    call_free(&follower->watch);
    call_free(&follower->drafts);
    follower->drafts_are_due = false;
}

static void
take_event(struct follower *follower, const SandboxStreamEvent *event)
{
    struct overview *overview = follower->overview;

    switch (event->payload_case) {
    case SANDBOX_STREAM_EVENT__PAYLOAD_SANDBOX:
        /* A watch starts with this, so no change of the drafts falls between the two calls. */
        list_put(&overview->lists[PANEL_SANDBOXES], item_of_sandbox(event->sandbox));
        follower->drafts_are_due = true;
        break;
    case SANDBOX_STREAM_EVENT__PAYLOAD_DRAFT_POLICY_UPDATE:
        follower->drafts_are_due = true;
        break;
    case SANDBOX_STREAM_EVENT__PAYLOAD_LOG:
        follower->last_line_ms = timestamp_to_ms(event->log->event_time);
        overview_add_traffic(overview, item_of_traffic(follower->sandbox, event->log));
        break;
    case SANDBOX_STREAM_EVENT__PAYLOAD_WARNING:
        overview_notify(overview, STYLE_BUSY, "%s: %s", follower->sandbox->name,
                        event->warning->message);
        break;
    default:
        break;
    }
    overview->has_changed = true;
}

/* It is started again if the next list still has its sandbox, so one notice of a cause will do. */
static void
give_up(struct follower *follower, const struct error *error)
{
    if (error->code != follower->last_failure && error->code != ERROR_NOT_FOUND)
        overview_notify(follower->overview, STYLE_BAD, "Cannot follow %s: %s",
                        follower->sandbox->name, error->message);
    follower->last_failure = error->code;
    follower_stop(follower);
}

static void
poll_watch(struct follower *follower)
{
    enum call_state state;
    struct error error;

    do {
        cleanup_arena struct arena arena = { 0 };
        SandboxStreamEvent *event;

        state = call_poll(follower->watch, &arena, &event, &error);
        if (state == CALL_MESSAGE)
            take_event(follower, event);
    } while (state == CALL_MESSAGE);

    if (state == CALL_FAILED)
        give_up(follower, &error);
    else if (state == CALL_ENDED)
        follower_stop(follower);
}

static void
take_drafts(struct follower *follower, const GetDraftPolicyResponse *reply)
{
    struct list *waiting = &follower->overview->lists[PANEL_WAITING];

    list_mark(waiting, ITEM_RULE, follower->sandbox->id);
    for (size_t i = 0; i < reply->n_chunks; i++)
        list_put(waiting, item_of_rule(follower->sandbox, reply->chunks[i]));
    list_sweep(waiting, "Decided or withdrawn elsewhere");
    follower->overview->has_changed = true;
}

static void
poll_drafts(struct follower *follower)
{
    cleanup_arena struct arena arena = { 0 };
    GetDraftPolicyResponse *reply;
    struct error error;
    enum call_state state = call_poll(follower->drafts, &arena, &reply, &error);

    if (state == CALL_WAITING)
        return;

    call_free(&follower->drafts);
    if (state == CALL_MESSAGE)
        take_drafts(follower, reply);
    else if (state == CALL_FAILED && error.code != ERROR_UNIMPLEMENTED)
        give_up(follower, &error);
}

void
follower_poll(struct follower *follower)
{
    if (follower->watch != NULL)
        poll_watch(follower);
    if (follower->drafts != NULL)
        poll_drafts(follower);
    fetch_drafts_if_due(follower);
}
