#include "gateway/rpc/relay.h"

#include "gateway/rpc/core.h"

/* "Inwards" is from the caller to the other gateway, on the call that we make there. */
struct relay {
    struct rpc_call *call; /* NULL once it has ended */
    struct remote remote;

    struct completion sent;
    grpc_byte_buffer *inwards; /* NULL while the end of the input is being sent */

    struct completion greeted;

    struct completion received;
    grpc_byte_buffer *outwards;
    bool is_paused;

    struct completion ended;
};

static void
end_batch(struct relay *relay)
{
    if (--relay->remote.n_batches > 0 || relay->call != NULL)
        return;

    remote_close(&relay->remote);
    free(relay);
}

static void
send_inwards(void *context, const void *bytes)
{
    struct relay *relay = context;
    grpc_op op = { .op = bytes == NULL ? GRPC_OP_SEND_CLOSE_FROM_CLIENT : GRPC_OP_SEND_MESSAGE };

    relay->inwards = op.data.send_message.send_message = (grpc_byte_buffer *)bytes;
    remote_start_batch(&relay->remote, &op, 1, &relay->sent);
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

    if (relay->call != NULL && core_find_header(&relay->remote.headers, HEADER_EARLY) != NULL)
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
    remote_start_batch(&relay->remote, &op, 1, &relay->received);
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
        remote_await_status(&relay->remote, &relay->ended);
    }
    end_batch(relay);
}

/* A status without details is from gRPC's core, here or there. */
static void
fail(struct rpc_call *call, const struct relay *relay)
{
    struct error error;

    remote_read_status(&relay->remote, &error);

    if (rpc_is_cancelled(call)) {
        error = rpc_caller_gone;
    } else if (error.code == ERROR_UNAVAILABLE || error.code == ERROR_CANCELLED) {
        error_wrap(&error, "lost the gateway at %s, which was serving the call",
                   relay->remote.channel->address);
        error.code = ERROR_UNAVAILABLE;
    }
    rpc_fail(call, &error);
}

static void
ended(struct completion *completion)
{
    struct relay *relay = CONTAINER_OF(completion, struct relay, ended);
    struct rpc_call *call = take_pointer(&relay->call);
    const grpc_slice *details = core_find_header(&relay->remote.trailers, HEADER_STATUS_DETAILS);

    if (relay->remote.status == GRPC_STATUS_OK)
        rpc_finish(call);
    else if (details != NULL)
        call_fail_as(call, relay->remote.status, relay->remote.status_text, *details);
    else
        fail(call, relay);
    end_batch(relay);
}

/* The caller's deadline comes this way too. */
static void
cancelled(void *context)
{
    struct relay *relay = context;

    grpc_call_cancel(relay->remote.core, NULL);
    receive_next(relay);
}

static void
begin(struct relay *relay, struct call_origin *origin)
{
    grpc_op greeting = { .op = GRPC_OP_RECV_INITIAL_METADATA };

    relay->inwards = take_pointer(&origin->request);
    remote_begin(&relay->remote, origin->certificate, rpc_caller(relay->call)->token,
                 origin->dialect, relay->inwards, &relay->sent);

    greeting.data.recv_initial_metadata.recv_initial_metadata = &relay->remote.headers;
    remote_start_batch(&relay->remote, &greeting, 1, &relay->greeted);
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
        .sent.done = sent,
        .greeted.done = greeted,
        .received.done = received,
        .is_paused = true,
        .ended.done = ended,
    };
    remote_open(&relay->remote, address, origin->path);
    rpc_attend(call, &events, relay);
    begin(relay, origin);
}
