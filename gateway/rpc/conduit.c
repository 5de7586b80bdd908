#include "gateway/rpc/conduit.h"

#include <grpc/byte_buffer_reader.h>
#include <sys/socket.h>

#include "gateway/loop.h"
#include "gateway/rpc/core.h"

#define METHOD "/openshell.v1.OpenShell/ForwardTcp"
#define CHUNK (128 * KIB)

/* "Inwards" is from the socket to the other gateway. */
struct conduit {
    struct remote remote;
    conduit_failed *failed;
    void *context;

    int fd;
    struct poller *poller; /* NULL once the owner has closed it */

    struct completion sent;
    grpc_byte_buffer *inwards;
    bool wants_input;

    struct completion received;
    grpc_byte_buffer *outwards;
    struct buffer unsent;
    bool has_output;

    struct completion ended;
};

/* Waits for whatever is next, or frees a conduit that is closed and has nothing under way. */
static void
settle(struct conduit *conduit)
{
    if (conduit->poller != NULL) {
        poller_want(conduit->poller, (conduit->wants_input ? POLLER_READ : 0) |
                                         (conduit->unsent.size > 0 ? POLLER_WRITE : 0));
    } else if (conduit->remote.n_batches == 0) {
        remote_close(&conduit->remote);
        buffer_free(&conduit->unsent);
        free(conduit);
    }
}

static grpc_byte_buffer *
pack(const TcpForwardFrame *frame)
{
    size_t size = protobuf_c_message_get_packed_size(&frame->base);
    grpc_slice bytes = grpc_slice_malloc(size);

    wire_pack_into(frame, GRPC_SLICE_START_PTR(bytes), size);
    grpc_byte_buffer *message = grpc_raw_byte_buffer_create(&bytes, 1);
    grpc_slice_unref(bytes);
    return message;
}

static void
send_inwards(struct conduit *conduit)
{
    static uint8_t bytes[CHUNK];
    TcpForwardFrame frame = TCP_FORWARD_FRAME__INIT;
    grpc_op op = { .op = GRPC_OP_SEND_CLOSE_FROM_CLIENT };
    ssize_t got = recv(conduit->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

    if (got < 0 && errno == EAGAIN)
        return;
    if (got > 0) {
        frame.payload_case = TCP_FORWARD_FRAME__PAYLOAD_DATA;
        frame.data = (ProtobufCBinaryData){ (size_t)got, bytes };
        op.op = GRPC_OP_SEND_MESSAGE;
        op.data.send_message.send_message = conduit->inwards = pack(&frame);
    }
    conduit->wants_input = false;
    remote_start_batch(&conduit->remote, &op, 1, &conduit->sent);
}

static void
sent(struct completion *completion)
{
    struct conduit *conduit = CONTAINER_OF(completion, struct conduit, sent);

    conduit->remote.n_batches--;
    conduit->wants_input = conduit->inwards != NULL && completion->succeeded;
    grpc_byte_buffer_destroy(take_pointer(&conduit->inwards));
    settle(conduit);
}

static grpc_op
receiving(struct conduit *conduit)
{
    return (grpc_op){ .op = GRPC_OP_RECV_MESSAGE,
                      .data.recv_message.recv_message = &conduit->outwards };
}

/* What the socket has stopped taking is dropped. */
static void
send_outwards(struct conduit *conduit)
{
    struct buffer *unsent = &conduit->unsent;
    grpc_op op = receiving(conduit);

    if (unsent->size > 0 && buffer_write(unsent, conduit->fd) < 0 && errno != EAGAIN)
        buffer_free(unsent);
    if (unsent->size == 0)
        remote_start_batch(&conduit->remote, &op, 1, &conduit->received);
}

static void
take_message(struct conduit *conduit)
{
    cleanup_arena struct arena arena = { 0 };
    grpc_byte_buffer_reader reader;
    const TcpForwardFrame *frame = NULL;
    struct error ignored;

    if (grpc_byte_buffer_reader_init(&reader, conduit->outwards)) {
        grpc_slice whole = grpc_byte_buffer_reader_readall(&reader);
        struct slice bytes = { GRPC_SLICE_START_PTR(whole), GRPC_SLICE_LENGTH(whole) };

        frame = wire_unpack(&tcp_forward_frame__descriptor, bytes, &arena, &ignored);
        grpc_slice_unref(whole);
        grpc_byte_buffer_reader_destroy(&reader);
    }

    if (frame != NULL && frame->payload_case == TCP_FORWARD_FRAME__PAYLOAD_DATA)
        buffer_append(&conduit->unsent, frame->data.data, frame->data.len);
    else
        grpc_call_cancel(conduit->remote.core, NULL);
    conduit->has_output = true;
}

static void
received(struct completion *completion)
{
    struct conduit *conduit = CONTAINER_OF(completion, struct conduit, received);
    bool has_message = conduit->outwards != NULL;

    conduit->remote.n_batches--;
    if (has_message)
        take_message(conduit);
    grpc_byte_buffer_destroy(take_pointer(&conduit->outwards));

    if (conduit->poller != NULL && has_message) {
        send_outwards(conduit);
    } else if (conduit->poller != NULL) {
        remote_await_status(&conduit->remote, &conduit->ended);
    }
    settle(conduit);
}

static void
ended(struct completion *completion)
{
    struct conduit *conduit = CONTAINER_OF(completion, struct conduit, ended);
    struct error error;

    remote_read_status(&conduit->remote, &error);

    /* A server that answers without reading all of a request resets its connection. */
    bool is_whole =
        error.code == ERROR_NONE || (error.code == ERROR_ABORTED && conduit->has_output);
    if (conduit->poller != NULL && is_whole)
        shutdown(conduit->fd, SHUT_WR);
    else if (conduit->poller != NULL)
        conduit->failed(conduit->context, &error);

    conduit->remote.n_batches--;
    settle(conduit);
}

static void
socket_ready(void *context, int events)
{
    struct conduit *conduit = context;

    if ((events & POLLER_WRITE) && conduit->unsent.size > 0)
        send_outwards(conduit);
    if ((events & POLLER_READ) && conduit->wants_input)
        send_inwards(conduit);
    settle(conduit);
}

static void
begin(struct conduit *conduit, const char *certificate, TcpForwardInit *init)
{
    TcpForwardFrame first = TCP_FORWARD_FRAME__INIT;

    first.payload_case = TCP_FORWARD_FRAME__PAYLOAD_INIT;
    first.init = init;
    conduit->inwards = pack(&first);
    remote_begin(&conduit->remote, certificate, NULL, DIALECT_0_1, conduit->inwards,
                 &conduit->sent);

    grpc_op answer[] = {
        { .op = GRPC_OP_RECV_INITIAL_METADATA,
          .data.recv_initial_metadata.recv_initial_metadata = &conduit->remote.headers },
        receiving(conduit),
    };
    remote_start_batch(&conduit->remote, answer, COUNT(answer), &conduit->received);
}

struct conduit *
conduit_open(const char *address, const char *certificate, TcpForwardInit *init,
             conduit_failed *failed, void *context, int *socket, struct error *error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        error_errno(error, "cannot make a socket");
        return NULL;
    }

    struct conduit *conduit = xmalloc(sizeof(*conduit));
    *conduit = (struct conduit){
        .failed = failed,
        .context = context,
        .fd = pair[0],
        .poller = poller_new(pair[0], socket_ready, conduit),
        .sent.done = sent,
        .received.done = received,
        .ended.done = ended,
    };
    remote_open(&conduit->remote, address, METHOD);
    begin(conduit, certificate, init);
    *socket = pair[1];
    return conduit;
}

void
conduit_close(struct conduit *conduit)
{
    if (conduit == NULL)
        return;

    poller_free(take_pointer(&conduit->poller));
    close_fd(&conduit->fd);
    grpc_call_cancel(conduit->remote.core, NULL);
    settle(conduit);
}
