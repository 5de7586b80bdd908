#include "cli/term/feed.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/approval.h"
#include "cli/term/decision.h"
#include "cli/term/follower.h"

/* No stream tells of new sandboxes, so they are listed again: less often where there are many. */
#define LIST_PAUSE_MS 1000
#define LIST_PAUSE_MS_EACH 10
#define LIST_PAGE_SIZE 1000
#define RECONNECT_PAUSE_MS 1000

#define LIST_SANDBOXES OPENSHELL(ListSandboxes, list_sandboxes_response)

struct feed {
    struct overview *overview;
    struct context context; /* anew for each connection: a gateway may come back elsewhere */
    int64_t due_ms;         /* of the next list, or the next try to connect */

    struct call *listing;
    size_t n_listed;
    struct call *commands;
    struct table followers; /* by their sandboxes' ids */
    struct decision decision;
};

static struct call *
ask_for_sandboxes(struct feed *feed, int32_t page_size, const char *page_token)
{
    ListSandboxesRequest request = LIST_SANDBOXES_REQUEST__INIT;
    WorkspaceSelector scope = WORKSPACE_SELECTOR__INIT;
    AllWorkspaces all = ALL_WORKSPACES__INIT;

    if (feed->overview->workspace == NULL) {
        scope.selection_case = WORKSPACE_SELECTOR__SELECTION_ALL_WORKSPACES;
        scope.all_workspaces = &all;
    } else {
        scope.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
        scope.workspace = feed->overview->workspace;
    }
    request.workspace_scope = &scope;
    request.page_size = page_size;
    request.page_token = page_token;
    return call_ask(feed->context.connection, LIST_SANDBOXES, &request, CONTEXT_QUICK_MS);
}

static void
start_round(struct feed *feed)
{
    WatchApprovalsRequest request = WATCH_APPROVALS_REQUEST__INIT;

    list_mark(&feed->overview->lists[PANEL_SANDBOXES], ITEM_SANDBOX, NULL);
    feed->listing = ask_for_sandboxes(feed, LIST_PAGE_SIZE, "");
    feed->n_listed = 0;
    feed->due_ms = INT64_MAX;

    request.follow_decisions = true;
    if (feed->commands == NULL && !feed->overview->hides_commands)
        feed->commands = call_ask(feed->context.connection, APPROVALS(WatchApprovals, approval),
                                  &request, CALL_NO_DEADLINE);
}

static void
for_each_follower(struct feed *feed, void (*visit)(struct follower *))
{
    cleanup_free void **followers = table_values(&feed->followers);

    for (size_t i = 0; i < feed->followers.count; i++)
        visit(followers[i]);
}

static void
disconnect(struct feed *feed)
{
    for_each_follower(feed, follower_stop);
    decision_free(&feed->decision);
    call_free(&feed->listing);
    call_free(&feed->commands);
    context_free(&feed->context);
    feed->context = (struct context){ .options = feed->context.options };
}

/* What waits is forgotten: the gateway does not say what was decided in the meantime. */
static void
lose_gateway(struct feed *feed, const struct error *error)
{
    struct overview *overview = feed->overview;
    struct list *waiting = &overview->lists[PANEL_WAITING];

    disconnect(feed);
    list_mark(waiting, ITEM_COMMAND, NULL);
    list_mark(waiting, ITEM_RULE, NULL);
    list_sweep(waiting, "Not known to wait since the gateway was lost");

    overview->is_live = overview->hides_commands = false;
    overview_notify(overview, STYLE_BAD, "%s", error->message);
    feed->due_ms = clock_steady_ms() + RECONNECT_PAUSE_MS;
}

/* Follows the newest sandboxes, and no others. */
static void
assign_followers(struct feed *feed)
{
    const struct list *sandboxes = &feed->overview->lists[PANEL_SANDBOXES];
    struct table kept = { 0 };

    for (size_t i = sandboxes->count; i-- > 0 && kept.count < OVERVIEW_MAX_FOLLOWED;) {
        const struct item *item = sandboxes->items[i];
        struct follower *follower = table_remove(&feed->followers, item->id);

        if (table_get(&kept, item->id) != NULL)
            continue;
        if (follower == NULL)
            follower = follower_new(feed->overview, item->sandbox->metadata);
        follower_start(follower, feed->context.connection);
        table_put(&kept, item->id, follower);
    }

    for_each_follower(feed, follower_free);
    table_free(&feed->followers, NULL);
    feed->followers = kept;
}

static void
take_sandboxes(struct feed *feed, const ListSandboxesResponse *page)
{
    struct overview *overview = feed->overview;
    struct list *sandboxes = &overview->lists[PANEL_SANDBOXES];

    for (size_t i = 0; i < page->n_sandboxes && feed->n_listed < OVERVIEW_MAX_SANDBOXES; i++) {
        list_put(sandboxes, item_of_sandbox(page->sandboxes[i]));
        feed->n_listed++;
    }
    if (!text_empty(page->next_page_token) && feed->n_listed < OVERVIEW_MAX_SANDBOXES) {
        feed->listing = ask_for_sandboxes(feed, LIST_PAGE_SIZE, page->next_page_token);
        return;
    }

    list_sweep(sandboxes, "");
    assign_followers(feed);
    if (!overview->is_live)
        overview->notice[0] = '\0';
    overview->is_live = overview->has_changed = true;
    feed->due_ms =
        clock_steady_ms() + LIST_PAUSE_MS + LIST_PAUSE_MS_EACH * (int64_t)sandboxes->count;
}

static int
poll_listing(struct feed *feed, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    ListSandboxesResponse *page;
    enum call_state state = call_poll(feed->listing, &arena, &page, error);

    if (state == CALL_ENDED)
        return error_set(error, ERROR_INTERNAL, "the gateway did not list its sandboxes");
    if (state == CALL_MESSAGE) {
        call_free(&feed->listing);
        take_sandboxes(feed, page);
    }
    return state == CALL_FAILED ? -1 : 0;
}

static void
take_command(struct overview *overview, const Approval *approval)
{
    struct list *waiting = &overview->lists[PANEL_WAITING];
    bool is_rejected = approval->state == APPROVAL_STATE__APPROVAL_STATE_REJECTED;
    cleanup_free char *decided =
        xasprintf("%s by %s", is_rejected ? "Rejected" : "Approved", approval->decider);
    struct item *known = list_find(waiting, ITEM_COMMAND, NULL, approval->id);

    if (approval->state == APPROVAL_STATE__APPROVAL_STATE_PENDING)
        list_put(waiting, item_of_command(approval));
    else if (known != NULL)
        list_close(waiting, known, text_empty(approval->decider) ? "Expired" : decided);
    overview->has_changed = true;
}

static int
poll_commands(struct feed *feed, struct error *error)
{
    enum call_state state;

    do {
        cleanup_arena struct arena arena = { 0 };
        Approval *approval;

        state = call_poll(feed->commands, &arena, &approval, error);
        if (state == CALL_MESSAGE)
            take_command(feed->overview, approval);
    } while (state == CALL_MESSAGE);

    if (state == CALL_WAITING)
        return 0;
    if (state == CALL_ENDED)
        return error_set(error, ERROR_UNAVAILABLE, "the gateway is stopping");
    if (error->code != ERROR_PERMISSION_DENIED && error->code != ERROR_UNIMPLEMENTED)
        return -1;

    call_free(&feed->commands);
    feed->overview->hides_commands = feed->overview->has_changed = true;
    return 0;
}

static int
advance(struct feed *feed, struct error *error)
{
    decision_poll(&feed->decision, feed->overview);
    for_each_follower(feed, follower_poll);
    if ((feed->commands != NULL && poll_commands(feed, error) < 0) ||
        (feed->listing != NULL && poll_listing(feed, error) < 0))
        return -1;

    if (clock_steady_ms() < feed->due_ms)
        return 0;
    if (context_connect(&feed->context, error) == NULL)
        return -1;
    start_round(feed);
    return 0;
}

int
feed_wait(struct feed *feed, struct pollfd *fds, size_t count, int timeout_ms, struct error *error)
{
    int wait_ms = (int)MAX(MIN(feed->due_ms - clock_steady_ms(), timeout_ms), 0);
    struct error cause;

    if (feed->context.connection != NULL) {
        if (connection_wait(feed->context.connection, fds, count, wait_ms, error) < 0)
            return -1;
    } else if (poll(fds, count, wait_ms) < 0 && errno != EINTR) {
        return error_errno(error, "cannot wait for a key");
    }

    if (advance(feed, &cause) < 0)
        lose_gateway(feed, &cause);
    return 0;
}

void
feed_decide(struct feed *feed, const struct item *item, bool approves)
{
    if (feed->decision.call != NULL)
        overview_notify(feed->overview, STYLE_BUSY, "The last decision is still under way");
    else
        decision_send(&feed->decision, feed->context.connection, item, approves);
}

static int
check_access(struct feed *feed, struct error *error)
{
    if (context_connect(&feed->context, error) == NULL)
        return -1;

    cleanup_call struct call *call = ask_for_sandboxes(feed, 1, "");
    return context_finish(&feed->context, call, "Waiting for the gateway", error) == NULL ? -1 : 0;
}

struct feed *
feed_open(const struct options *options, struct overview *overview, struct error *error)
{
    struct feed *feed = xcalloc(1, sizeof *feed);

    feed->overview = overview;
    feed->context.options = *options;
    if (check_access(feed, error) == 0)
        return feed;

    feed_close(feed);
    return NULL;
}

void
feed_close(struct feed *feed)
{
    disconnect(feed);
    for_each_follower(feed, follower_free);
    table_free(&feed->followers, NULL);
    free(feed);
}
