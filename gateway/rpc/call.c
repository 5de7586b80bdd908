/*
 * One call, from its arrival until both the handler and the core are done with it.
 *
 * The core takes one send and one receive at a time. Messages wait in a queue, and the last of them
 * shares its batch with the headers and the status where it can: a short call is one write.
 */
#include <assert.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/support/time.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/rpc/core.h"

/* Enough to keep the connection busy while the handler makes the next message. */
#define CONGESTION (256 * KIB)

/* The core's quota ends where it hands a message over, so large ones have a second from there. */
#define LARGE_REQUEST (2 * MIB)
#define MAX_LARGE_REQUESTS (1024 * MIB)

struct outgoing {
    STAILQ_ENTRY(outgoing) entry;
    grpc_byte_buffer *bytes;
};

struct rpc_call {
    LIST_ENTRY(rpc_call) entry;
    grpc_call *core;
    const struct rpc_settings *settings;
    gpr_timespec arrived;
    const struct rpc_method *method;
    const ProtobufCMethodDescriptor *types;
    struct rpc_caller caller;
    const char *workspace; /* or NULL */
    enum dialect dialect;
    struct arena arena;

    const struct rpc_events *events;
    void *context;
    rpc_witness *witness;
    void *witness_context;

    /* The handler has one, and so has each batch that the core has not completed. */
    unsigned references;

    struct completion closed;
    int core_cancelled;
    bool cancelled;

    struct completion sent;
    STAILQ_HEAD(, outgoing) queue; /* the first is with the core while `sending` */
    size_t queued_bytes;
    bool sending, sending_message, wants_headers, sent_headers, sent_status;

    bool ended, held;
    grpc_status_code status;
    grpc_slice status_text;
    grpc_metadata status_details;

    struct completion received;
    grpc_byte_buffer *incoming;
    struct arena incoming_arena;
    size_t charged_bytes; /* its part of large_request_bytes */
};

const struct error rpc_caller_gone = { .code = ERROR_CANCELLED, .message = "the caller has gone" };

static LIST_HEAD(, rpc_call) calls;
static size_t large_request_bytes;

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

static void
release(struct rpc_call *call)
{
    if (--call->references > 0)
        return;

    report_end(call);
    LIST_REMOVE(call, entry);
    large_request_bytes -= call->charged_bytes;
    while (!STAILQ_EMPTY(&call->queue))
        drop_first_message(call);
    grpc_call_unref(call->core);
    grpc_slice_unref(call->status_text);
    grpc_slice_unref(call->status_details.value);
    arena_free(&call->incoming_arena);
    arena_free(&call->arena);
    free(call);
}

static void
start_batch(struct rpc_call *call, const grpc_op *batch, size_t count,
            struct completion *completion)
{
    grpc_call_error result = grpc_call_start_batch(call->core, batch, count, completion, NULL);

    if (result != GRPC_CALL_OK)
        log_fatal("gRPC refused a batch: %s", grpc_call_error_to_string(result));
    call->references++;
}

static void
send_next(struct rpc_call *call)
{
    struct outgoing *message = STAILQ_FIRST(&call->queue);
    bool last = call->ended && (message == NULL || STAILQ_NEXT(message, entry) == NULL);
    grpc_op batch[3] = { 0 }, *op = batch;

    if (call->sending || call->held || call->sent_status || call->cancelled ||
        (message == NULL && !last && (call->sent_headers || !call->wants_headers)))
        return;

    if (!call->sent_headers)
        op++->op = GRPC_OP_SEND_INITIAL_METADATA;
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
    start_batch(call, batch, (size_t)(op - batch), &call->sent);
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
    release(call);
}

static void
call_closed(struct completion *completion)
{
    struct rpc_call *call = CONTAINER_OF(completion, struct rpc_call, closed);

    call->cancelled = call->core_cancelled || !call->sent_status;
    if (!call->ended && call->events->cancelled != NULL)
        call->events->cancelled(call->context);
    release(call);
}

static void
free_packed(void *context)
{
    arena_free(context);
    free(context);
}

static void
enqueue(struct rpc_call *call, const void *message)
{
    assert(((const ProtobufCMessage *)message)->descriptor == call->types->output);
    if (call->cancelled)
        return;

    /* The core frees the bytes when it is done with them, on whatever thread that is. */
    struct arena *arena = xcalloc(1, sizeof(*arena));
    struct slice packed = dialect_pack(message, call->dialect, arena);
    grpc_slice slice =
        grpc_slice_new_with_user_data((void *)packed.data, packed.size, free_packed, arena);

    struct outgoing *outgoing = xmalloc(sizeof(*outgoing));
    outgoing->bytes = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    STAILQ_INSERT_TAIL(&call->queue, outgoing, entry);
    call->queued_bytes += packed.size;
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
rpc_proceed(struct rpc_call *call)
{
    call->held = false;
    send_next(call);
    release(call);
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

    call->status = error->code == ERROR_NONE ? GRPC_STATUS_UNKNOWN : (grpc_status_code)error->code;
    call->status_text = grpc_slice_from_copied_string(text);
    call->status_details.key = grpc_slice_from_static_string("grpc-status-details-bin");
    call->status_details.value =
        grpc_slice_from_copied_buffer((const char *)details.data, details.size);

    log_at(error->code == ERROR_INTERNAL ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG, "%s failed: %s",
           call->method == NULL ? "a call" : call->method->name, error->message);
    end(call, NULL, error);
}

static int
charge(struct rpc_call *call, struct error *error)
{
    size_t size = call->arena.size + call->incoming_arena.size;

    large_request_bytes -= call->charged_bytes;
    call->charged_bytes = 0;
    if (size <= LARGE_REQUEST)
        return 0;
    if (large_request_bytes + size > MAX_LARGE_REQUESTS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway holds its limit of %zu MiB of large requests; try again",
                         MAX_LARGE_REQUESTS / MIB);

    large_request_bytes += size;
    call->charged_bytes = size;
    return 0;
}

/* Takes the bytes. */
static void *
unpack(struct rpc_call *call, grpc_byte_buffer *bytes, enum dialect *dialect, struct arena *arena,
       struct error *error)
{
    grpc_byte_buffer_reader reader;

    grpc_byte_buffer_reader_init(&reader, bytes);
    grpc_slice whole = grpc_byte_buffer_reader_readall(&reader);
    grpc_byte_buffer_reader_destroy(&reader);
    grpc_byte_buffer_destroy(bytes);

    struct slice slice = { GRPC_SLICE_START_PTR(whole), GRPC_SLICE_LENGTH(whole) };
    void *message = dialect_unpack(call->types->input, slice, dialect, arena, error);
    grpc_slice_unref(whole);
    return message == NULL || charge(call, error) < 0 ? NULL : message;
}

static void
cancel(struct rpc_call *call, const struct error *why)
{
    grpc_call_cancel_with_status(call->core, (grpc_status_code)why->code,
                                 text_escaped(&call->arena, why->message), NULL);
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
            cancel(call, why);
    }
}

void
rpc_set_workspace(struct rpc_call *call, const char *workspace)
{
    call->workspace = arena_strdup(&call->arena, workspace);
}

static void
deliver(struct rpc_call *call)
{
    enum dialect dialect = call->dialect;
    struct error error;

    arena_free(&call->incoming_arena);
    void *message =
        unpack(call, take_pointer(&call->incoming), &dialect, &call->incoming_arena, &error);

    if (message != NULL)
        call->events->received(call->context, message);
    else
        cancel(call, &error);
}

static void
message_received(struct completion *completion)
{
    struct rpc_call *call = CONTAINER_OF(completion, struct rpc_call, received);

    if (call->ended || call->cancelled)
        grpc_byte_buffer_destroy(take_pointer(&call->incoming));
    else if (call->incoming != NULL)
        deliver(call);
    else if (completion->succeeded && !grpc_call_failed_before_recv_message(call->core))
        call->events->received(call->context, NULL);
    release(call);
}

void
rpc_receive(struct rpc_call *call)
{
    grpc_op op = { .op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &call->incoming };

    if (!call->cancelled)
        start_batch(call, &op, 1, &call->received);
}

/* Returns the request, if the call may go on to its handler. */
static void *
admit(struct rpc_call *call, struct arrival *arrival, const struct rpc_settings *settings,
      struct error *error)
{
    const struct certs_identity *identity = caller_identify(call->core, error);
    enum dialect shown = DIALECT_UNKNOWN;

    if (identity == NULL)
        return NULL;

    call->caller.name = arena_strdup(&call->arena, identity->name);
    if (settings->admit(identity, call->method, &call->caller, error) < 0)
        return NULL;

    if (call->method == NULL)
        error_set(error, ERROR_UNIMPLEMENTED, "this gateway does not implement %s", arrival->path);
    else if (arrival->request == NULL)
        error_set(error, ERROR_INVALID_ARGUMENT, "the call came without a request");
    else {
        void *request = unpack(call, take_pointer(&arrival->request), &shown, &call->arena, error);

        if (request != NULL)
            shown = dialect_narrow(shown, request);
        call->dialect = caller_dialect(arrival, shown, settings->default_dialect);
        if (request != NULL)
            dialect_complete(request, call->dialect);
        return request;
    }
    return NULL;
}

void
call_begin(struct arrival *arrival, const struct rpc_settings *settings)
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
        .received.done = message_received,
    };
    STAILQ_INIT(&call->queue);
    LIST_INSERT_HEAD(&calls, call, entry);
    settings->began(call->method);

    grpc_op op = { .op = GRPC_OP_RECV_CLOSE_ON_SERVER };
    op.data.recv_close_on_server.cancelled = &call->core_cancelled;
    start_batch(call, &op, 1, &call->closed);

    void *request = admit(call, arrival, settings, &error);
    grpc_byte_buffer_destroy(take_pointer(&arrival->request));
    if (request == NULL)
        rpc_fail(call, &error);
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
