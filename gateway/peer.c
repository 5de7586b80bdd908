#include "gateway/peer.h"

#include "base/clock.h"
#include "gateway/loop.h"

/* A peer that floods us gets this many messages heard in each turn of the loop, or this long. */
#define MESSAGES_PER_TURN 64
#define MS_PER_TURN 2

struct peer {
    struct frame_stream stream;
    struct poller *poller; /* NULL once closed */
    const struct peer_type *type;
    void *context;
};

static void
want(struct peer *peer, bool another_turn)
{
    bool write = another_turn || peer->stream.backlog > 0;

    poller_want(peer->poller, POLLER_READ | (write ? POLLER_WRITE : 0));
}

static int
receive_one(struct peer *peer, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_frame_fds struct frame_fds fds = { 0 };
    void *message;

    int result =
        channel_receive(&peer->stream, peer->type->incoming, &arena, &message, &fds, error);
    if (result > 0)
        peer->type->received(peer->context, message, &fds);
    return result;
}

static void
socket_ready(void *context, UNUSED int events)
{
    struct peer *peer = context;
    int64_t deadline_ms = clock_steady_ms() + MS_PER_TURN;
    struct error error;
    int result = 1;

    /* Reading comes first, so that a peer's last words are heard before its death is noticed. */
    for (int heard = 0; result > 0 && heard < MESSAGES_PER_TURN; heard++) {
        result = receive_one(peer, &error);
        if (peer->poller == NULL)
            return;
        if (clock_steady_ms() >= deadline_ms)
            break;
    }

    if (result < 0 || (result == 0 && frame_flush(&peer->stream, &error) < 0)) {
        poller_want(peer->poller, 0);
        peer->type->lost(peer->context, &error);
        return;
    }

    /* Frames that were read ahead make the socket no more readable: writability brings us back. */
    want(peer, result > 0);
}

struct peer *
peer_open(int fd, const struct peer_type *type, void *context)
{
    struct peer *peer = xmalloc(sizeof(*peer));

    *peer = (struct peer){ .type = type, .context = context };
    frame_stream_open(&peer->stream, fd, type->max_size);
    peer->stream.may_lose_fds = true;
    peer->poller = poller_new(fd, socket_ready, peer);
    want(peer, false);
    return peer;
}

int
peer_send(struct peer *peer, const void *message, struct frame_fds *fds, struct error *error)
{
    struct error ignored;

    if (channel_queue(&peer->stream, message, fds, error) < 0)
        return -1;

    /* What a failure leaves unsent makes the poller fire, and it is reported from there. */
    (void)frame_flush(&peer->stream, &ignored);
    if (peer->stream.backlog > 0)
        want(peer, true);
    return 0;
}

size_t
peer_unsent_bytes(const struct peer *peer)
{
    return peer->stream.backlog;
}

size_t
peer_unsent_fds(const struct peer *peer)
{
    return peer->stream.backlog_fds;
}

void
peer_close(struct peer *peer)
{
    if (peer == NULL)
        return;

    poller_free(take_pointer(&peer->poller));
    frame_stream_close(&peer->stream);

    /* socket_ready may be among our callers, and looks at the peer again. */
    loop_post(free, peer);
}
