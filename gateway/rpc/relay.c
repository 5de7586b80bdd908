#include "gateway/rpc/relay.h"

#include <grpc/support/time.h>

#include "gateway/rpc/core.h"

/* "Inwards" is from the caller to the other gateway, on the call that we make there. */
struct relay {
    struct rpc_call *call; /* NULL once it has ended */
    struct rpc_channel *channel;
    grpc_call *core;
    unsigned n_batches;

    struct completion sent;
    grpc_byte_buffer *inwards; /* NULL while the end of the input is being sent */

    struct completion greeted;
    grpc_metadata_array headers;

    struct completion received;
    grpc_byte_buffer *outwards;
    bool is_paused;

    struct completion ended;
    grpc_status_code status;
    grpc_slice status_text;
    grpc_metadata_array trailers;
};

static void
start_batch(struct relay *relay, const grpc_op *batch, size_t count, struct completion *completion)
{
    core_start_batch(relay->core, batch, count, completion);
    relay->n_batches++;
}

static void
end_batch(struct relay *relay)
{
    if (--relay->n_batches > 0 || relay->call != NULL)
        return;

    relay->channel->n_calls--;
    grpc_metadata_array_destroy(&relay->headers);
    grpc_metadata_array_destroy(&relay->trailers);
    grpc_slice_unref(relay->status_text);
    grpc_call_unref(relay->core);
    free(relay);
}

static void
send_inwards(void *context, const void *bytes)
{
    struct relay *relay = context;
    grpc_op op = { .op = bytes == NULL ? GRPC_OP_SEND_CLOSE_FROM_CLIENT : GRPC_OP_SEND_MESSAGE };

    relay->inwards = op.data.send_message.send_message = (grpc_byte_buffer *)bytes;
    start_batch(relay, &op, 1, &relay->sent);
}

static void
sent(struct completion *completion)
{
    struct relay *relay = CONTAINER_OF(completion, struct relay, sent);
    bool may_be_more = relay->inwards != NULL && completion->succeeded;

    grpc_byte_buffer_destroy(take_pointer(&relay->inwards));
    if (may_be_more && relay->call != NULL)
        call_receive_bytes(relay->call);
    end_batch(relay);
}

/* Headers that nobody asked for wait for the first message, so that a refusal stays in one piece.
 */
static void
greeted(struct completion *completion)
{
    struct relay *relay = CONTAINER_OF(completion, struct relay, greeted);

    if (relay->call != NULL && core_find_header(&relay->headers, HEADER_EARLY) != NULL)
        rpc_send_headers(relay->call);
    end_batch(relay);
}

static void
receive_next(void *context)
{
    struct relay *relay = context;
    grpc_op op = { .op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &relay->outwards };

    if (!relay->is_paused || (rpc_is_congested(relay->call) && !rpc_is_cancelled(relay->call)))
        return;

    relay->is_paused = false;
    start_batch(relay, &op, 1, &relay->received);
}

static void
received(struct completion *completion)
{
    struct relay *relay = CONTAINER_OF(completion, struct relay, received);

    if (relay->outwards != NULL) {
        call_send_bytes(relay->call, take_pointer(&relay->outwards));
        relay->is_paused = true;
        receive_next(relay);
    } else {
        grpc_op op = { .op = GRPC_OP_RECV_STATUS_ON_CLIENT };

        op.data.recv_status_on_client.status = &relay->status;
        op.data.recv_status_on_client.status_details = &relay->status_text;
        op.data.recv_status_on_client.trailing_metadata = &relay->trailers;
        start_batch(relay, &op, 1, &relay->ended);
    }
    end_batch(relay);
}

/* A status without details is from gRPC's core, here or there. */
static void
fail(struct rpc_call *call, const struct relay *relay)
{
    struct error error;

    error_set(&error, (enum error_code)relay->status, "%.*s",
              (int)GRPC_SLICE_LENGTH(relay->status_text),
              (const char *)GRPC_SLICE_START_PTR(relay->status_text));

    if (rpc_is_cancelled(call)) {
        error = rpc_caller_gone;
    } else if (error.code == ERROR_UNAVAILABLE || error.code == ERROR_CANCELLED) {
        error_wrap(&error, "lost the gateway at %s, which was serving the call",
                   relay->channel->address);
        error.code = ERROR_UNAVAILABLE;
    }
    rpc_fail(call, &error);
}

static void
ended(struct completion *completion)
{
    struct relay *relay = CONTAINER_OF(completion, struct relay, ended);
    struct rpc_call *call = take_pointer(&relay->call);
    const grpc_slice *details = core_find_header(&relay->trailers, HEADER_STATUS_DETAILS);

    if (relay->status == GRPC_STATUS_OK)
        rpc_finish(call);
    else if (details != NULL)
        call_fail_as(call, relay->status, relay->status_text, *details);
    else
        fail(call, relay);
    end_batch(relay);
}

/* The caller's deadline comes this way too. */
static void
cancelled(void *context)
{
    struct relay *relay = context;

    grpc_call_cancel(relay->core, NULL);
    receive_next(relay);
}

grpc_op
relay_headers(grpc_metadata headers[RELAY_N_HEADERS], const char *certificate, const char *token,
              enum dialect dialect)
{
    cleanup_free char *number = xasprintf("%d", dialect);
    cleanup_free char *bearer = token == NULL ? xstrdup("") : xasprintf("Bearer %s", token);

    headers[0] = (grpc_metadata){ .key = grpc_slice_from_static_string(HEADER_CALLER),
                                  .value = grpc_slice_from_copied_string(certificate) };
    headers[1] = (grpc_metadata){ .key = grpc_slice_from_static_string(HEADER_DIALECT),
                                  .value = grpc_slice_from_copied_string(number) };
    headers[2] = (grpc_metadata){ .key = grpc_slice_from_static_string(HEADER_AUTHORIZATION),
                                  .value = grpc_slice_from_copied_string(bearer) };
    return (grpc_op){
        .op = GRPC_OP_SEND_INITIAL_METADATA,
        .data.send_initial_metadata = { .count = RELAY_N_HEADERS, .metadata = headers },
    };
}

void
relay_headers_free(grpc_metadata headers[RELAY_N_HEADERS])
{
    for (size_t i = 0; i < RELAY_N_HEADERS; i++)
        grpc_slice_unref(headers[i].value);
}

static void
begin(struct relay *relay, struct call_origin *origin)
{
    grpc_metadata headers[RELAY_N_HEADERS];
    grpc_op batch[] = {
        relay_headers(headers, origin->certificate, rpc_caller(relay->call)->token,
                      origin->dialect),
        { .op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = origin->request },
    };
    grpc_op greeting = { .op = GRPC_OP_RECV_INITIAL_METADATA };

    relay->inwards = take_pointer(&origin->request);
    start_batch(relay, batch, COUNT(batch), &relay->sent);
    relay_headers_free(headers);

    greeting.data.recv_initial_metadata.recv_initial_metadata = &relay->headers;
    start_batch(relay, &greeting, 1, &relay->greeted);
    receive_next(relay);
}

void
relay_call(struct rpc_call *call, const char *address)
{
    static const struct rpc_events events = { cancelled, receive_next, send_inwards };
    struct call_origin *origin = call_origin(call);
    struct relay *relay = xmalloc(sizeof(*relay));

    *relay = (struct relay){
        .call = call,
        .channel = channel_to(address),
        .sent.done = sent,
        .greeted.done = greeted,
        .received.done = received,
        .is_paused = true,
        .ended.done = ended,
    };
    relay->channel->n_calls++;
    relay->core = grpc_channel_create_call(relay->channel->core, NULL, 0, server_queue(),
                                           grpc_slice_from_static_string(origin->path), NULL,
                                           gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    rpc_attend(call, &events, relay);
    begin(relay, origin);
}
