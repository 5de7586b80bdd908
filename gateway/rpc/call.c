/*
 * One call, from its arrival until both the handler and the core are done with it.
 *
 * The core takes one send and one receive at a time. Messages wait in a queue, and the last of them
 * shares its batch with the headers and the status where it can: a short call is one write.
 */
#include <assert.h>
#include <grpc/support/time.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/rpc/call.h"

/* Enough to keep the connection busy while the handler makes the next message. */
#define CONGESTION (256 * KIB)

const struct error rpc_caller_gone = { .code = ERROR_CANCELLED, .message = "the caller has gone" };

static LIST_HEAD(, rpc_call) calls;

static void
drop_first_message(struct rpc_call *call)
{
    cleanup_free struct outgoing *message = STAILQ_FIRST(&call->queue);

    STAILQ_REMOVE_HEAD(&call->queue, entry);
    call->queued_bytes -= grpc_byte_buffer_length(message->bytes);
    grpc_byte_buffer_destroy(message->bytes);
}

static void
report_end(const struct rpc_call *call)
{
    gpr_timespec taken = gpr_time_sub(gpr_now(GPR_CLOCK_MONOTONIC), call->arrived);

    call->settings->ended(call->method,
                          call->sent_status ? (enum error_code)call->status : ERROR_CANCELLED,
                          (double)taken.tv_sec + taken.tv_nsec / 1e9);
}

void
call_release(struct rpc_call *call)
{
    if (--call->references > 0)
        return;

    report_end(call);
    LIST_REMOVE(call, entry);
    call_refund(call);
    while (!STAILQ_EMPTY(&call->queue))
        drop_first_message(call);
    grpc_byte_buffer_destroy(call->origin.request);
    grpc_call_unref(call->core);
    grpc_slice_unref(call->status_text);
    grpc_slice_unref(call->status_details.value);
    arena_free(&call->incoming_arena);
    arena_free(&call->arena);
    free(call);
}

void
call_start_batch(struct rpc_call *call, const grpc_op *batch, size_t count,
                 struct completion *completion)
{
    core_start_batch(call->core, batch, count, completion);
    call->references++;
}

static void
send_next(struct rpc_call *call)
{
    struct outgoing *message = STAILQ_FIRST(&call->queue);
    bool last = call->ended && (message == NULL || STAILQ_NEXT(message, entry) == NULL);
    grpc_op batch[3] = { 0 }, *op = batch;
    grpc_metadata early = { .key = grpc_slice_from_static_string(HEADER_EARLY) };

    if (call->sending || call->held || call->sent_status || call->cancelled ||
        (message == NULL && !last && (call->sent_headers || !call->wants_headers)))
        return;

    if (!call->sent_headers) {
        op->data.send_initial_metadata.metadata = &early;
        op->data.send_initial_metadata.count = call->wants_headers && call->caller.is_relayed;
        op++->op = GRPC_OP_SEND_INITIAL_METADATA;
    }
    if (message != NULL) {
        op->data.send_message.send_message = message->bytes;
        op++->op = GRPC_OP_SEND_MESSAGE;
    }
    if (last) {
        op->data.send_status_from_server.status = call->status;
        op->data.send_status_from_server.status_details = &call->status_text;
        op->data.send_status_from_server.trailing_metadata = &call->status_details;
        op->data.send_status_from_server.trailing_metadata_count = call->status != GRPC_STATUS_OK;
        op++->op = GRPC_OP_SEND_STATUS_FROM_SERVER;
    }

    /* The core empties the buffer as it sends it. */
    if (message != NULL)
        call->queued_bytes -= grpc_byte_buffer_length(message->bytes);

    call->sending = call->sent_headers = true;
    call->sending_message = message != NULL;
    call->sent_status = last;
    call_start_batch(call, batch, (size_t)(op - batch), &call->sent);
}

static void
batch_sent(struct completion *completion)
{
    struct rpc_call *call = CONTAINER_OF(completion, struct rpc_call, sent);
    bool was_congested = rpc_is_congested(call);

    if (call->sending_message) {
        call->queued_bytes += grpc_byte_buffer_length(STAILQ_FIRST(&call->queue)->bytes);
        drop_first_message(call);
    }
    call->sending = false;
    send_next(call);

    if (was_congested && !rpc_is_congested(call) && !call->ended && call->events->drained != NULL)
        call->events->drained(call->context);
    call_release(call);
}

static void
call_closed(struct completion *completion)
{
    struct rpc_call *call = CONTAINER_OF(completion, struct rpc_call, closed);

    call->cancelled = call->core_cancelled || !call->sent_status;
    if (!call->ended && call->events->cancelled != NULL)
        call->events->cancelled(call->context);
    call_release(call);
}

static void
free_packed(void *context)
{
    arena_free(context);
    free(context);
}

static void
enqueue_bytes(struct rpc_call *call, grpc_byte_buffer *bytes)
{
    struct outgoing *outgoing = xmalloc(sizeof(*outgoing));

    outgoing->bytes = bytes;
    STAILQ_INSERT_TAIL(&call->queue, outgoing, entry);
    call->queued_bytes += grpc_byte_buffer_length(bytes);
}

static void
enqueue(struct rpc_call *call, const void *message)
{
    assert(((const ProtobufCMessage *)message)->descriptor == call->types->output);
    if (call->cancelled)
        return;

    /* The core frees the bytes when it is done with them, on whatever thread that is. */
    struct arena *arena = xcalloc(1, sizeof(*arena));
    struct slice packed = dialect_pack(message, call->origin.dialect, arena);
    grpc_slice slice =
        grpc_slice_new_with_user_data((void *)packed.data, packed.size, free_packed, arena);

    enqueue_bytes(call, grpc_raw_byte_buffer_create(&slice, 1));
    grpc_slice_unref(slice);
}

void
call_send_bytes(struct rpc_call *call, grpc_byte_buffer *bytes)
{
    if (call->cancelled)
        grpc_byte_buffer_destroy(bytes);
    else
        enqueue_bytes(call, bytes);
    send_next(call);
}

void
rpc_send(struct rpc_call *call, const void *message)
{
    enqueue(call, message);
    send_next(call);
}

void
rpc_send_headers(struct rpc_call *call)
{
    call->wants_headers = true;
    send_next(call);
}

bool
rpc_is_congested(const struct rpc_call *call)
{
    return call->queued_bytes >= CONGESTION;
}

static void
end(struct rpc_call *call, const void *reply, const struct error *error)
{
    assert(!call->ended);
    call->ended = true;
    call->held = true;

    if (call->auditor != NULL)
        call->auditor(call->auditor_context, reply, error);

    if (call->witness != NULL)
        call->witness(call->witness_context, reply, error);
    else
        rpc_proceed(call);
}

void
rpc_hold_end(struct rpc_call *call, rpc_witness *witness, void *context)
{
    call->witness = witness;
    call->witness_context = context;
}

void
rpc_set_auditor(struct rpc_call *call, rpc_witness *auditor, void *context)
{
    call->auditor = auditor;
    call->auditor_context = context;
}

void *
rpc_auditor(const struct rpc_call *call)
{
    return call->auditor_context;
}

void
rpc_proceed(struct rpc_call *call)
{
    call->held = false;
    send_next(call);
    call_release(call);
}

void
rpc_reply(struct rpc_call *call, const void *message)
{
    enqueue(call, message);
    end(call, message, NULL);
}

void
rpc_finish(struct rpc_call *call)
{
    end(call, NULL, NULL);
}

static void
set_status(struct rpc_call *call, grpc_status_code status, grpc_slice text, grpc_slice details)
{
    call->status = status;
    call->status_text = text;
    call->status_details.key = grpc_slice_from_static_string(HEADER_STATUS_DETAILS);
    call->status_details.value = details;
}

void
call_fail_as(struct rpc_call *call, grpc_status_code status, grpc_slice text, grpc_slice details)
{
    set_status(call, status, grpc_slice_copy(text), grpc_slice_copy(details));
    end(call, NULL, NULL);
}

void
rpc_fail(struct rpc_call *call, const struct error *error)
{
    char text[sizeof(error->message)];

    /* Messages quote what users and sandboxes wrote, and clients print them as they are. */
    text_escape(text, sizeof(text), error->message);

    /* HTTP/2 forbids a space at the end of a field, and gRPC's core does not escape it. */
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--)
        text[end - 1] = '\0';

    struct slice details = status_details(error, text, &call->arena);

    set_status(call,
               error->code == ERROR_NONE ? GRPC_STATUS_UNKNOWN : (grpc_status_code)error->code,
               grpc_slice_from_copied_string(text),
               grpc_slice_from_copied_buffer((const char *)details.data, details.size));

    log_at(error->code == ERROR_INTERNAL ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG, "%s failed: %s",
           call->method == NULL ? "a call" : call->method->name, error->message);
    end(call, NULL, error);
}

void
call_cancel(struct rpc_call *call, const struct error *why)
{
    grpc_call_cancel_with_status(call->core, (grpc_status_code)why->code,
                                 text_escaped(&call->arena, why->message), NULL);
}

static rpc_cancellation *tell_of_cancellation;

void
rpc_observe_cancellations(rpc_cancellation *observer)
{
    tell_of_cancellation = observer;
}

void
rpc_cancel_calls(const char *caller, const char *workspace, const struct rpc_call *spared,
                 const struct error *why)
{
    struct rpc_call *call;

    LIST_FOREACH(call, &calls, entry) {
        bool within = workspace == NULL || (call->caller.role != ROLE_ADMIN && call->workspace &&
                                            text_equal(call->workspace, workspace));

        if (within && call != spared && text_equal(call->caller.name, caller))
            call_cancel(call, why);
    }
    if (tell_of_cancellation != NULL)
        tell_of_cancellation(caller, workspace, why);
}

void
rpc_set_workspace(struct rpc_call *call, const char *workspace)
{
    call->workspace = arena_strdup(&call->arena, workspace);
}

void
call_begin(struct arrival *arrival, const struct rpc_settings *settings,
           const struct error *refusal)
{
    static const struct rpc_events none;
    struct rpc_call *call = xmalloc(sizeof(*call));
    struct error error;

    *call = (struct rpc_call){
        .core = arrival->core,
        .settings = settings,
        .arrived = gpr_now(GPR_CLOCK_MONOTONIC),
        .method = arrival->method,
        .types = arrival->types,
        .caller.name = "",
        .events = &none,
        .references = 1,
        .closed.done = call_closed,
        .sent.done = batch_sent,
        .received.done = call_message_received,
    };
    STAILQ_INIT(&call->queue);
    LIST_INSERT_HEAD(&calls, call, entry);
    settings->began(call->method);

    grpc_op op = { .op = GRPC_OP_RECV_CLOSE_ON_SERVER };
    op.data.recv_close_on_server.cancelled = &call->core_cancelled;
    call_start_batch(call, &op, 1, &call->closed);

    void *request = refusal == NULL ? call_admit(call, arrival, settings, &error) : NULL;
    call->caller.replaces_ports = caller_replaces_ports(arrival);
    grpc_byte_buffer_destroy(take_pointer(&arrival->request));
    if (request == NULL)
        rpc_fail(call, refusal == NULL ? &error : refusal);
    else
        settings->dispatch(call, request);
}

void
rpc_attend(struct rpc_call *call, const struct rpc_events *events, void *context)
{
    call->events = events;
    call->context = context;
}

bool
rpc_is_cancelled(const struct rpc_call *call)
{
    return call->cancelled;
}

const struct rpc_method *
rpc_method(const struct rpc_call *call)
{
    return call->method;
}

const struct rpc_caller *
rpc_caller(const struct rpc_call *call)
{
    return &call->caller;
}

const ProtobufCMessageDescriptor *
rpc_reply_type(const struct rpc_call *call)
{
    return call->types->output;
}

struct arena *
rpc_arena(struct rpc_call *call)
{
    return &call->arena;
}

struct call_origin *
call_origin(struct rpc_call *call)
{
    return &call->origin;
}
