#include "egress/net/tunnel.h"

#include <fcntl.h>

#include "egress/net/traffic.h"

#define PIPE_SIZE (512 * KIB)

/* A half holds a pipe only while bytes wait in it, so quiet tunnels all share this one. */
static int spare[2] = { -1, -1 };

static bool
take_pipe(struct tunnel_half *half)
{
    if (spare[0] < 0) {
        if (pipe2(spare, O_NONBLOCK | O_CLOEXEC) < 0)
            return false;
        (void)fcntl(spare[0], F_SETPIPE_SZ, PIPE_SIZE);
    }

    half->pipe[0] = take_fd(&spare[0]);
    half->pipe[1] = take_fd(&spare[1]);
    return true;
}

static void
return_pipe(struct tunnel_half *half)
{
    if (spare[0] < 0 && half->piped == 0) {
        spare[0] = take_fd(&half->pipe[0]);
        spare[1] = take_fd(&half->pipe[1]);
    }

    close_fd(&half->pipe[0]);
    close_fd(&half->pipe[1]);
    half->piped = 0;
}

void
tunnel_open(struct tunnel *tunnel, struct stream *one, struct stream *other)
{
    tunnel->halves[0] = (struct tunnel_half){ .from = one, .to = other, .pipe = { -1, -1 } };
    tunnel->halves[1] = (struct tunnel_half){ .from = other, .to = one, .pipe = { -1, -1 } };
}

void
tunnel_set_filter(struct tunnel *tunnel, tunnel_filter *filter, void *context)
{
    tunnel->halves[0].filter = filter;
    tunnel->halves[0].context = context;
}

void
tunnel_close(struct tunnel *tunnel)
{
    return_pipe(&tunnel->halves[0]);
    return_pipe(&tunnel->halves[1]);
}

static bool
splice_in(struct tunnel_half *half)
{
    struct stream *from = half->from;
    ssize_t count =
        splice(from->watch->fd, NULL, half->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);

    /* splice stops at urgent data as if at the end. Only recv can tell the two apart. */
    from->watch->readable = count <= 0;
    from->ended = from->cut = count < 0 && errno != EAGAIN && errno != EINTR;
    half->piped = count > 0 ? (size_t)count : 0;
    traffic_note();
    return count > 0 || from->ended;
}

static bool
splice_out(struct tunnel_half *half)
{
    struct stream *to = half->to;
    ssize_t count =
        splice(half->pipe[0], NULL, to->watch->fd, NULL, half->piped, SPLICE_F_NONBLOCK);

    to->unwritable = count < 0 && errno != EAGAIN && errno != EINTR;
    half->piped -= count > 0 ? (size_t)count : 0;
    to->watch->writable = half->piped == 0;
    traffic_note();
    return count > 0 || to->unwritable;
}

static bool
can_splice(const struct tunnel_half *half)
{
    if (half->from->is_foreign || half->to->is_foreign)
        return false;
    return half->from->tls == NULL && half->to->tls == NULL && half->from->input.size == 0 &&
           stream_unsent(half->to) == 0 && !half->to->unwritable && half->filter == NULL;
}

static void
pass_on(struct tunnel_half *half)
{
    cleanup_buffer struct buffer filtered = { 0 };
    struct buffer *bytes = &half->from->input;

    if (half->filter != NULL) {
        half->filter(half->context, bytes, &filtered);
        bytes = &filtered;
    }
    if (bytes->size > 0)
        stream_send(half->to, bytes, bytes->size);
}

static bool
step_half(struct tunnel_half *half)
{
    struct stream *from = half->from, *to = half->to;
    bool changed = false;

    if (half->piped == 0 && from->watch->readable && !from->ended && can_splice(half) &&
        take_pipe(half))
        changed = splice_in(half);
    if (half->piped > 0 && to->watch->writable)
        changed |= splice_out(half);
    if (half->piped > 0 && !to->unwritable)
        return changed;
    return_pipe(half);

    changed |= stream_fill(from);
    if (from->input.size > 0 && stream_has_room(to)) {
        pass_on(half);
        changed = true;
    }
    if (from->cut && from->input.size == 0)
        stream_reset(to);
    else if (from->ended && from->input.size == 0)
        stream_finish(to, true);
    return stream_flush(to) || changed;
}

bool
tunnel_step(struct tunnel *tunnel)
{
    bool changed = step_half(&tunnel->halves[0]);

    return step_half(&tunnel->halves[1]) || changed;
}

void
tunnel_wait(struct tunnel *tunnel)
{
    for (size_t i = 0; i < COUNT(tunnel->halves); i++) {
        const struct tunnel_half *half = &tunnel->halves[i];

        if (half->piped == 0)
            stream_wait(half->from);
        else
            stream_wait_to_write(half->from);
    }
}

bool
tunnel_is_done(const struct tunnel *tunnel)
{
    const struct stream *one = tunnel->halves[0].from, *other = tunnel->halves[1].from;

    /* Once all that a peer said has been passed on, there is nothing more if it cannot listen. */
    return (one->finished && (other->finished || other->cut || other->unwritable)) ||
           (other->finished && (one->cut || one->unwritable));
}
