/*
 * WatchSandbox and GetSandboxLogs. A watcher holds only its place in the journal, so a slow one
 * costs no memory; if the journal moves past it, it is told how much it has missed.
 */
#include <inttypes.h>

#include "base/number.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/describe.h"
#include "proto/time.h"

#define DEFAULT_LOG_LINES 2000
#define DEFAULT_LOG_TAIL 200
#define MAX_SOURCES 64

struct filter {
    bool logs;
    bool events;
    int64_t since_ms;
    enum log_level level; /* the least severe that passes */
    const char **sources;
    size_t n_sources;
};

/* Lives in the call's arena. */
struct watcher {
    struct sandbox_observer observer;
    struct rpc_call *call;
    const WatchSandboxRequest *request;
    struct filter filter;

    bool status_is_due;
    uint64_t next;
    uint64_t first_log; /* the two tails begin at different entries */
    uint64_t first_event;
};

static int
read_level(const char *field, const char *name, struct filter *filter, struct error *error)
{
    filter->level = LOG_LEVEL_TRACE;
    if (!text_empty(name) && log_parse_level(name, &filter->level, error) < 0)
        return error_invalid(error, field, "%s", error->message);
    return 0;
}

static int
check_sources(const char *field, const struct filter *filter, struct error *error)
{
    if (filter->n_sources > MAX_SOURCES)
        return error_invalid(error, field, "over the limit of %d", MAX_SOURCES);
    return 0;
}

static bool
passes(const struct filter *filter, const SandboxStreamEvent *entry)
{
    if (entry == NULL || entry->payload_case != SANDBOX_STREAM_EVENT__PAYLOAD_LOG)
        return entry != NULL && filter->events;

    enum log_level level = LOG_LEVEL_INFO;
    struct error ignored;
    (void)log_parse_level(entry->log->level, &level, &ignored);

    bool from_source = filter->n_sources == 0;
    for (size_t i = 0; i < filter->n_sources; i++)
        from_source = from_source || text_equal(filter->sources[i], entry->log->source);

    return filter->logs && from_source && level <= filter->level &&
           timestamp_to_ms(entry->log->event_time) >= filter->since_ms;
}

/* The number of the entry from which `count` pass the filter. */
static uint64_t
tail_start(const struct journal *journal, const struct filter *filter, size_t count)
{
    uint64_t number = journal->next;

    while (count > 0 && number > journal->first) {
        cleanup_arena struct arena arena = { 0 };

        count -= passes(filter, journal_get(journal, --number, &arena));
    }
    return number;
}

/* Journals do not outlive the process, so a cursor says which process gave it out. */
static const char *
cursor_prefix(void)
{
    static char prefix[RANDOM_UUID_SIZE + 1];

    if (text_empty(prefix)) {
        random_uuid(prefix);
        prefix[RANDOM_UUID_SIZE - 1] = '/';
    }
    return prefix;
}

static void
stop_watching(void *context)
{
    struct watcher *watcher = context;

    sandbox_unobserve(&watcher->observer);
    rpc_finish(watcher->call);
}

static void
send_status(struct watcher *watcher, const struct sandbox *sandbox)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxStreamEvent event = SANDBOX_STREAM_EVENT__INIT;

    event.payload_case = SANDBOX_STREAM_EVENT__PAYLOAD_SANDBOX;
    event.sandbox = sandbox_describe(sandbox, &arena);
    rpc_send(watcher->call, &event);
    watcher->status_is_due = false;
}

static void
send_gap(struct watcher *watcher, uint64_t missed)
{
    cleanup_free char *text = xasprintf("%" PRIu64 " entries were dropped unread", missed);
    SandboxStreamEvent event = SANDBOX_STREAM_EVENT__INIT;
    SandboxStreamWarning warning = SANDBOX_STREAM_WARNING__INIT;

    warning.message = text;
    event.payload_case = SANDBOX_STREAM_EVENT__PAYLOAD_WARNING;
    event.warning = &warning;
    rpc_send(watcher->call, &event);
}

static void
send_entry(struct watcher *watcher, const struct journal *journal, uint64_t number)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxStreamEvent *entry = journal_get(journal, number, &arena);

    if (!passes(&watcher->filter, entry))
        return;

    bool is_log = entry->payload_case == SANDBOX_STREAM_EVENT__PAYLOAD_LOG;
    entry->cursor = arena_printf(&arena, "%s%" PRIu64, cursor_prefix(), number);
    if (number >= (is_log ? watcher->first_log : watcher->first_event))
        rpc_send(watcher->call, entry);
}

static bool
is_terminal(SandboxPhase phase)
{
    return phase == SANDBOX_PHASE__SANDBOX_PHASE_READY ||
           phase == SANDBOX_PHASE__SANDBOX_PHASE_ERROR ||
           phase == SANDBOX_PHASE__SANDBOX_PHASE_STOPPED ||
           phase == SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDED ||
           phase == SANDBOX_PHASE__SANDBOX_PHASE_COMPLETED;
}

static void
catch_up(void *context)
{
    struct watcher *watcher = context;
    const struct sandbox *sandbox = watcher->observer.sandbox;
    const struct journal *journal = &sandbox->journal;

    if (!watcher->filter.logs && !watcher->filter.events)
        watcher->next = journal->next;

    while (!rpc_is_congested(watcher->call)) {
        if (watcher->status_is_due) {
            send_status(watcher, sandbox);
        } else if (watcher->next < journal->first) {
            send_gap(watcher, journal->first - watcher->next);
            watcher->next = journal->first;
        } else if (watcher->next < journal->next) {
            send_entry(watcher, journal, watcher->next++);
        } else {
            if (watcher->request->stop_on_terminal && is_terminal(sandbox->phase))
                stop_watching(watcher);
            return;
        }
    }
}

static void
notify(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    struct watcher *watcher = CONTAINER_OF(observer, struct watcher, observer);
    struct error error;

    if (news == SANDBOX_MOVED && sandbox_check_held(sandbox, &error) < 0) {
        sandbox_unobserve(observer);
        rpc_fail(watcher->call, &error);
        return;
    }

    if (news == SANDBOX_STATUS && watcher->request->follow_status)
        watcher->status_is_due = true;

    if (news == SANDBOX_GONE)
        stop_watching(watcher);
    else
        catch_up(watcher);
}

static int
find_start(struct watcher *watcher, const struct journal *journal, struct error *error)
{
    const WatchSandboxRequest *request = watcher->request;
    struct filter logs = watcher->filter, events = watcher->filter;

    if (!text_empty(request->resume_after_cursor)) {
        const char *number = text_after(request->resume_after_cursor, cursor_prefix());

        if (number == NULL || number_parse(number, 0, journal->next, &watcher->next, error) < 0)
            return error_set(error, ERROR_OUT_OF_RANGE,
                             "resume_after_cursor is not from this run of the gateway; watch again "
                             "without it");
        watcher->next = MIN(watcher->next + 1, journal->next);
        return 0;
    }

    logs.events = events.logs = false;
    watcher->first_log = tail_start(
        journal, &logs, request->log_tail_lines > 0 ? request->log_tail_lines : DEFAULT_LOG_TAIL);
    watcher->first_event = tail_start(journal, &events, request->event_tail);
    watcher->next = MIN(watcher->first_log, watcher->first_event);
    return 0;
}

void
api_watch_sandbox(struct rpc_call *call, const void *message)
{
    static const struct rpc_events events = { .cancelled = stop_watching, .drained = catch_up };
    const WatchSandboxRequest *request = message;
    struct watcher *watcher = arena_new(rpc_arena(call), struct watcher);
    struct error error;

    *watcher = (struct watcher){
        .observer.notify = notify,
        .call = call,
        .request = request,
        .filter = { .logs = request->follow_logs, .events = request->follow_events,
                    .since_ms = timestamp_to_ms(request->since_time),
                    .sources = request->log_sources, .n_sources = request->n_log_sources, },
        .status_is_due = true,
    };

    struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (sandbox == NULL || check_sources("log_sources", &watcher->filter, &error) < 0 ||
        read_level("log_min_level", request->log_min_level, &watcher->filter, &error) < 0 ||
        find_start(watcher, &sandbox->journal, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    rpc_attend(call, &events, watcher);
    sandbox_observe(sandbox, &watcher->observer);
    catch_up(watcher);
}

void
api_get_sandbox_logs(struct rpc_call *call, const void *message)
{
    const GetSandboxLogsRequest *request = message;
    GetSandboxLogsResponse response = GET_SANDBOX_LOGS_RESPONSE__INIT;
    struct filter filter = {
        .logs = true,
        .since_ms = timestamp_to_ms(request->since_time),
        .sources = request->sources,
        .n_sources = request->n_sources,
    };
    struct error error;

    struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (sandbox == NULL || check_sources("sources", &filter, &error) < 0 ||
        read_level("min_level", request->min_level, &filter, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    const struct journal *journal = &sandbox->journal;
    uint64_t number =
        tail_start(journal, &filter, request->lines > 0 ? request->lines : DEFAULT_LOG_LINES);

    response.buffer_total = (uint32_t)(journal->next - journal->first);
    response.logs = arena_alloc(rpc_arena(call), journal->next - number, sizeof(SandboxLogLine *));
    for (; number < journal->next; number++) {
        SandboxStreamEvent *entry = journal_get(journal, number, rpc_arena(call));

        if (passes(&filter, entry))
            response.logs[response.n_logs++] = entry->log;
    }
    rpc_reply(call, &response);
}
