/* What a caller sends: who it is, its request, and the messages that follow. */
#include <grpc/byte_buffer_reader.h>

#include "gateway/rpc/call.h"

/* The core's quota ends where it hands a message over, so large ones have a second from there. */
#define LARGE_REQUEST (2 * MIB)
#define MAX_LARGE_REQUESTS (1024 * MIB)

static size_t large_request_bytes;

void
call_refund(struct rpc_call *call)
{
    large_request_bytes -= call->charged_bytes;
    call->charged_bytes = 0;
}

static int
charge(struct rpc_call *call, struct error *error)
{
    size_t size = call->arena.size + call->incoming_arena.size;

    if (call->origin.request != NULL)
        size += grpc_byte_buffer_length(call->origin.request);

    call_refund(call);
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
deliver(struct rpc_call *call)
{
    enum dialect dialect = call->origin.dialect;
    struct error error;

    arena_free(&call->incoming_arena);
    void *message =
        unpack(call, take_pointer(&call->incoming), &dialect, &call->incoming_arena, &error);

    if (message != NULL)
        call->events->received(call->context, message);
    else
        call_cancel(call, &error);
}

void
call_message_received(struct completion *completion)
{
    struct rpc_call *call = CONTAINER_OF(completion, struct rpc_call, received);

    if (call->ended || call->cancelled)
        grpc_byte_buffer_destroy(take_pointer(&call->incoming));
    else if (call->incoming != NULL && call->wants_bytes)
        call->events->received(call->context, take_pointer(&call->incoming));
    else if (call->incoming != NULL)
        deliver(call);
    else if (completion->succeeded && !grpc_call_failed_before_recv_message(call->core))
        call->events->received(call->context, NULL);
    call_release(call);
}

void
rpc_receive(struct rpc_call *call)
{
    grpc_op op = { .op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &call->incoming };

    if (!call->cancelled)
        call_start_batch(call, &op, 1, &call->received);
}

void
call_receive_bytes(struct rpc_call *call)
{
    call->wants_bytes = true;
    rpc_receive(call);
}

static void *
read_request(struct rpc_call *call, struct arrival *arrival, const struct identified *caller,
             struct error *error)
{
    enum dialect shown = DIALECT_UNKNOWN;

    call->origin =
        (struct call_origin){ arrival->path, caller->certificate, caller->dialect, NULL };
    if (caller->certificate != NULL && !caller->is_relayed && call->method->locate != NULL)
        call->origin.request = grpc_byte_buffer_copy(arrival->request);

    void *request = unpack(call, take_pointer(&arrival->request), &shown, &call->arena, error);
    if (request != NULL)
        shown = dialect_narrow(shown, request);
    if (!caller->is_relayed)
        call->origin.dialect = caller_dialect(arrival, shown, call->settings->default_dialect);
    if (request != NULL)
        dialect_complete(request, call->origin.dialect);
    return request;
}

void *
call_admit(struct rpc_call *call, struct arrival *arrival, const struct rpc_settings *settings,
           struct error *error)
{
    struct identified caller;

    if (caller_identify(arrival, settings->catch_up != NULL, &caller, &call->arena, error) < 0)
        return NULL;

    if (caller.identity != NULL)
        call->caller.name = arena_strdup(&call->arena, caller.identity->name);
    call->caller.token = caller.token;
    call->caller.is_relayed = caller.is_relayed;
    if (settings->admit(caller.identity, call->method, &call->caller, &call->arena, error) < 0)
        return NULL;

    if (call->method == NULL)
        error_set(error, ERROR_UNIMPLEMENTED, "this gateway does not implement %s", arrival->path);
    else if (arrival->request == NULL)
        error_set(error, ERROR_INVALID_ARGUMENT, "the call came without a request");
    else
        return read_request(call, arrival, &caller, error);
    return NULL;
}
