#include "cli/sandbox.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/progress.h"

#define PAGE_SIZE_WANTED 500
#define EVENT_TAIL 50
#define DELETES_AT_ONCE 16

static const struct phase {
    const char *name;
    enum style style;
    bool passes; /* it gives way to another by itself */
} phases[] = {
    [SANDBOX_PHASE__SANDBOX_PHASE_UNSPECIFIED] = { "Unspecified", STYLE_PLAIN, true },
    [SANDBOX_PHASE__SANDBOX_PHASE_PROVISIONING] = { "Provisioning", STYLE_BUSY, true },
    [SANDBOX_PHASE__SANDBOX_PHASE_READY] = { "Ready", STYLE_GOOD, false },
    [SANDBOX_PHASE__SANDBOX_PHASE_ERROR] = { "Error", STYLE_BAD, false },
    [SANDBOX_PHASE__SANDBOX_PHASE_DELETING] = { "Deleting", STYLE_DIM, false },
    [SANDBOX_PHASE__SANDBOX_PHASE_UNKNOWN] = { "Unknown", STYLE_PLAIN, true },
    [SANDBOX_PHASE__SANDBOX_PHASE_STOPPING] = { "Stopping", STYLE_BUSY, true },
    [SANDBOX_PHASE__SANDBOX_PHASE_STOPPED] = { "Stopped", STYLE_DIM, false },
    [SANDBOX_PHASE__SANDBOX_PHASE_STARTING] = { "Starting", STYLE_BUSY, true },
    [SANDBOX_PHASE__SANDBOX_PHASE_COMPLETED] = { "Completed", STYLE_DIM, false },
    [SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDING] = { "Suspending", STYLE_BUSY, true },
    [SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDED] = { "Suspended", STYLE_DIM, false },
};

static const struct phase *
find_phase(SandboxPhase phase)
{
    bool known = (size_t)phase < COUNT(phases) && phases[phase].name != NULL;

    return &phases[known ? phase : SANDBOX_PHASE__SANDBOX_PHASE_UNKNOWN];
}

const char *
sandbox_phase_name(SandboxPhase phase)
{
    return find_phase(phase)->name;
}

enum style
sandbox_phase_style(SandboxPhase phase)
{
    return find_phase(phase)->style;
}

const char *
sandbox_restart_policy_name(SandboxRestartPolicy policy)
{
    switch (policy) {
    case SANDBOX_RESTART_POLICY__SANDBOX_RESTART_POLICY_ON_FAILURE:
        return "on-failure";
    case SANDBOX_RESTART_POLICY__SANDBOX_RESTART_POLICY_ALWAYS:
        return "always";
    default:
        return "never";
    }
}

int
sandbox_advise(const char *name, struct error *error)
{
    const struct error cause = *error;
    const char *program = output_program();

    switch (cause.code) {
    case ERROR_NOT_FOUND:
        return error_set(error, cause.code, "%s\nSee those that exist with: %s sandbox list",
                         cause.message, program);
    case ERROR_ALREADY_EXISTS:
        return error_set(error, cause.code,
                         "%s\nChoose another name, or first run: %s sandbox delete %s",
                         cause.message, program, name);
    case ERROR_FAILED_PRECONDITION:
        return error_set(error, cause.code, "%s\nSee its state with: %s sandbox get %s",
                         cause.message, program, name);
    default:
        return -1;
    }
}

static Sandbox *
fill_gaps(Sandbox *sandbox, struct arena *arena)
{
    if (sandbox->metadata == NULL)
        sandbox->metadata = wire_new(arena, &object_meta__descriptor);
    if (sandbox->status == NULL)
        sandbox->status = wire_new(arena, &sandbox_status__descriptor);
    return sandbox;
}

Sandbox *
sandbox_of_reply(struct context *context, SandboxResponse *reply, struct error *error)
{
    if (reply == NULL)
        return NULL;
    if (reply->sandbox == NULL) {
        error_set(error, ERROR_INTERNAL, "the gateway's answer holds no sandbox");
        return NULL;
    }
    return fill_gaps(reply->sandbox, &context->arena);
}

int
sandbox_list(struct context *context, ListSandboxesRequest *request, size_t limit,
             struct sandboxes *sandboxes, struct error *error)
{
    cleanup_buffer struct buffer found = { 0 };
    size_t count = 0;

    while (count < limit) {
        request->page_size = (int32_t)MIN(limit - count, PAGE_SIZE_WANTED);
        const ListSandboxesResponse *page = context_call(
            context, OPENSHELL(ListSandboxes, list_sandboxes_response), request, error);
        if (page == NULL)
            return -1;

        for (size_t i = 0; i < page->n_sandboxes && count < limit; i++, count++) {
            Sandbox *sandbox = fill_gaps(page->sandboxes[i], &context->arena);

            buffer_append(&found, &sandbox, sizeof(Sandbox *));
        }
        if (text_empty(page->next_page_token))
            break;
        request->page_token = page->next_page_token;
    }

    sandboxes->items = arena_copy(&context->arena, buffer_text(&found), found.size);
    sandboxes->count = count;
    return 0;
}

static int
explain_phase(const Sandbox *sandbox, struct error *error)
{
    const SandboxStatus *status = sandbox->status;
    const char *cause = "the gateway gave no reason";

    for (size_t i = 0; i < status->n_conditions; i++) {
        const SandboxCondition *condition = status->conditions[i];

        if (text_equal(condition->type, "Ready") && !text_empty(condition->message))
            cause = condition->message;
    }
    return error_set(error, ERROR_ABORTED, "sandbox '%s' entered the phase %s: %s",
                     sandbox->metadata->name, sandbox_phase_name(status->phase), cause);
}

struct waiter {
    struct context *context;
    Sandbox *sandbox;
    char news[256];

    const char *patience_variable;
    uint64_t patience_seconds; /* for the next news */
};

static int
read_patience(struct waiter *waiter, struct error *error)
{
    bool is_new = waiter->sandbox->status->phase == SANDBOX_PHASE__SANDBOX_PHASE_PROVISIONING;
    const char *variable = is_new ? "OPENSHELL_PROVISION_TIMEOUT" : "OPENSHELL_LIFECYCLE_TIMEOUT";
    const char *text = getenv(variable);

    waiter->patience_variable = variable;
    waiter->patience_seconds = UINT32_MAX;
    if (!text_empty(text) &&
        number_parse(text, 0, UINT32_MAX, &waiter->patience_seconds, error) < 0)
        return error_wrap(error, "%s", variable);
    return 0;
}

static void
take_event(struct waiter *waiter, const SandboxStreamEvent *event)
{
    struct arena *arena = &waiter->context->arena;

    switch (event->payload_case) {
    case SANDBOX_STREAM_EVENT__PAYLOAD_SANDBOX:
        waiter->sandbox = fill_gaps(wire_copy(event->sandbox, arena), arena);
        break;
    case SANDBOX_STREAM_EVENT__PAYLOAD_EVENT:
        (void)snprintf(waiter->news, sizeof waiter->news, ": %s", event->event->message);
        break;
    case SANDBOX_STREAM_EVENT__PAYLOAD_WARNING:
        output_warning("%s", event->warning->message);
        break;
    default:
        break;
    }
}

static int
follow(struct waiter *waiter, struct call *call, struct error *error)
{
    cleanup_progress struct progress progress = { 0 };
    const char *name = waiter->sandbox->metadata->name;
    int64_t heard_ms = clock_steady_ms();

    while (find_phase(waiter->sandbox->status->phase)->passes) {
        cleanup_arena struct arena arena = { 0 };
        SandboxStreamEvent *event;

        switch (call_poll(call, &arena, &event, error)) {
        case CALL_MESSAGE:
            take_event(waiter, event);
            heard_ms = clock_steady_ms();
            break;
        case CALL_WAITING:
            if (clock_steady_ms() - heard_ms > (int64_t)waiter->patience_seconds * 1000)
                return error_set(error, ERROR_DEADLINE_EXCEEDED,
                                 "no news of sandbox '%s' within %s", name,
                                 waiter->patience_variable);

            progress_show(&progress, "%s %s%s", sandbox_phase_name(waiter->sandbox->status->phase),
                          name, waiter->news);
            if (connection_wait(waiter->context->connection, NULL, 0, PROGRESS_TICK_MS, error) < 0)
                return -1;
            break;
        case CALL_ENDED:
            return error_set(error, ERROR_ABORTED, "sandbox '%s' went away in the meantime", name);
        case CALL_FAILED:
            return error_wrap(error, "while waiting for sandbox '%s'", name);
        }
    }
    return 0;
}

Sandbox *
sandbox_await(struct context *context, Sandbox *sandbox, SandboxPhase wanted, struct error *error)
{
    struct waiter waiter = { .context = context, .sandbox = sandbox };
    WatchSandboxRequest request = WATCH_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = sandbox->metadata->name;
    request.follow_status = true;
    request.follow_events = true;
    request.event_tail = EVENT_TAIL;

    if (read_patience(&waiter, error) < 0)
        return NULL;
    if (find_phase(sandbox->status->phase)->passes) {
        cleanup_call struct call *call =
            context_start(context, OPENSHELL(WatchSandbox, sandbox_stream_event), &request,
                          CALL_NO_DEADLINE, error);
        if (call == NULL)
            return NULL;

        call_half_close(call);
        if (follow(&waiter, call, error) < 0)
            return NULL;
    }

    if (waiter.sandbox->status->phase != wanted) {
        explain_phase(waiter.sandbox, error);
        return NULL;
    }
    return waiter.sandbox;
}

static struct call *
start_delete(struct context *context, const char *name, bool allow_missing)
{
    DeleteSandboxRequest request = DELETE_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = name;
    request.allow_missing = allow_missing;
    return call_ask(context->connection, OPENSHELL(DeleteSandbox, delete_sandbox_response),
                    &request, CONTEXT_SLOW_MS);
}

static int
finish_delete(struct context *context, struct call *call, const char *name, FILE *out,
              struct error *error)
{
    const char *activity = arena_printf(&context->arena, "Deleting %s", name);
    const DeleteSandboxResponse *reply = context_finish(context, call, activity, error);

    if (reply == NULL)
        return error->code == ERROR_NOT_FOUND ? sandbox_advise(name, error)
                                              : error_wrap(error, "cannot delete '%s'", name);

    sandbox_forget(context, name);
    output_done(out, "Deleted sandbox %s%s", name,
                reply->outcome == DELETION_OUTCOME__DELETION_OUTCOME_ACCEPTED
                    ? " (still being cleared away)"
                    : "");
    return 0;
}

int
sandbox_delete(struct context *context, struct strings names, bool allow_missing, FILE *out,
               struct error *error)
{
    struct call *calls[DELETES_AT_ONCE] = { 0 };
    size_t started = 0;
    int status = EXIT_SUCCESS;

    if (context_connect(context, error) == NULL)
        return -1;

    for (size_t i = 0; i < names.count; i++) {
        for (; started < MIN(names.count, i + COUNT(calls)); started++)
            calls[started % COUNT(calls)] =
                start_delete(context, names.items[started], allow_missing);

        cleanup_call struct call *call = take_pointer(&calls[i % COUNT(calls)]);
        if (finish_delete(context, call, names.items[i], out, error) < 0) {
            output_error(error);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

json_t *
sandbox_document(struct context *context, const Sandbox *sandbox)
{
    json_t *document = document_of_metadata(&context->arena, sandbox->metadata);

    document_put_text(document, "phase", sandbox_phase_name(sandbox->status->phase));
    document_put_number(document, "current_policy_version",
                        sandbox->status->current_policy_version);
    return document;
}
