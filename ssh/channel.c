#include "ssh/channel.h"

#include <fcntl.h>
#include <libssh/server.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/text.h"

#define CHUNK (64 * KIB)
#define STATUS_CANNOT_RUN 255

/* Twice what libssh's window lets a client send ahead. libssh itself does not hold one to it. */
#define MAX_UNREAD (4 * MIB)

static TAILQ_HEAD(, channel) channels = TAILQ_HEAD_INITIALIZER(channels);
static size_t n_channels;
static uint64_t last_stream;

/* `size` counts all that libssh holds. What is taken here would open the window at once. */
static int
note_data(UNUSED ssh_session session, UNUSED ssh_channel ssh, UNUSED void *data, uint32_t size,
          int is_stderr, void *context)
{
    struct channel *channel = context;

    if (is_stderr || channel->input_ends || channel->closed_by_us)
        return (int)size;
    if (size > MAX_UNREAD)
        log_fatal("nacre-ssh: the client sends more than its window allows");

    channel->n_unread = size;
    return 0;
}

static void
note_eof(UNUSED ssh_session session, UNUSED ssh_channel ssh, void *context)
{
    ((struct channel *)context)->input_ends = true;
}

static void
note_close(UNUSED ssh_session session, UNUSED ssh_channel ssh, void *context)
{
    struct channel *channel = context;

    channel->input_ends = channel->closed_by_client = true;
}

struct channel *
channel_create(ssh_session session)
{
    if (n_channels >= CHANNELS_MAX)
        return NULL;

    struct channel *channel = xmalloc(sizeof(*channel));
    *channel = (struct channel){
        .ssh = must_allocate(ssh_channel_new(session)),
        .callbacks = { .userdata = channel,
                       .channel_data_function = note_data,
                       .channel_eof_function = note_eof,
                       .channel_close_function = note_close },
        .stream = ++last_stream,
        .input = -1,
        .outlets = { { .fd = -1 }, { .fd = -1 } },
    };
    ssh_callbacks_init(&channel->callbacks);
    ssh_set_channel_callbacks(channel->ssh, &channel->callbacks);

    TAILQ_INSERT_TAIL(&channels, channel, entry);
    n_channels++;
    return channel;
}

static void
channel_free(struct channel *channel)
{
    tally_end(&channel->tally);
    gateway_send(channel->stream, LINK__DOWN__BODY_RELEASE, &(Link__Release)LINK__RELEASE__INIT,
                 NULL);
    TAILQ_REMOVE(&channels, channel, entry);
    n_channels--;

    /* libssh answers a close only if it need not first wait to send the end of output. */
    ssh_channel_send_eof(channel->ssh);
    ssh_remove_channel_callbacks(channel->ssh, &channel->callbacks);
    ssh_channel_free(channel->ssh);

    if (!channel->is_tunnel)
        close_fd(&channel->input);
    buffer_free(&channel->unwritten);
    for (size_t i = 0; i < COUNT(channel->outlets); i++) {
        close_fd(&channel->outlets[i].fd);
        buffer_free(&channel->outlets[i].unsent);
    }
    arena_free(&channel->command.arena);
    free(channel);
}

/* What is in the pipes now is the command's. What a background process adds is not waited for. */
static void
hear_exit(struct channel *channel, uint32_t status)
{
    channel->exited = true;
    channel->status = status;

    for (size_t i = 0; i < COUNT(channel->outlets); i++) {
        int waiting = 0;

        (void)ioctl(channel->outlets[i].fd, FIONREAD, &waiting);
        channel->outlets[i].owed = (size_t)waiting;
    }
}

void
channel_fail(struct channel *channel, const char *message)
{
    cleanup_arena struct arena arena = { 0 };

    if (!channel->is_tunnel)
        buffer_printf(&channel->outlets[1].unsent, "nacre: %s\n", text_escaped(&arena, message));
    hear_exit(channel, STATUS_CANNOT_RUN);
}

void
channel_start(struct channel *channel, Link__Down__BodyCase kind, void *body)
{
    cleanup_frame_fds struct frame_fds theirs = { 0 };
    int *const ours[] = { &channel->input, &channel->outlets[0].fd, &channel->outlets[1].fd };

    for (size_t fd = 0; fd < COUNT(ours); fd++) {
        int ends[2];

        if (pipe2(ends, 0) < 0) {
            channel_fail(channel, "cannot make a pipe for the command: too many files are open");
            return;
        }
        *ours[fd] = ends[fd == STDIN_FILENO ? 1 : 0];
        theirs.fd[theirs.count++] = ends[fd == STDIN_FILENO ? 0 : 1];
        (void)fcntl(*ours[fd], F_SETFL, O_NONBLOCK);
    }
    gateway_send(channel->stream, kind, body, &theirs);
    if (kind == LINK__DOWN__BODY_EXEC)
        channel->tally.stream = channel->stream;
}

void
channels_hear(const Link__Up *up, struct frame_fds *fds)
{
    struct channel *channel;

    TAILQ_FOREACH(channel, &channels, entry) {
        if (channel->stream == up->stream)
            break;
    }
    if (channel == NULL || channel->exited)
        return;

    if (up->body_case == LINK__UP__BODY_EXIT)
        hear_exit(channel, up->exit->code);
    else if (up->body_case == LINK__UP__BODY_FAILURE)
        channel_fail(channel, up->failure->message);
    else if (channel->is_tunnel && channel->input < 0 && fds->count == 1)
        channel->input = channel->outlets[0].fd = take_fd(&fds->fd[0]);
    else
        channel_fail(channel, "the sandbox's supervisor spoke out of turn");
}

static void
end_input(struct channel *channel)
{
    channel->input_ended = true;

    if (channel->is_tunnel) {
        shutdown(channel->input, SHUT_WR);
    } else {
        close_fd(&channel->input);
        gateway_send(channel->stream, LINK__DOWN__BODY_END_INPUT,
                     &(Link__EndInput)LINK__END_INPUT__INIT, NULL);
    }
}

/* All of it at once: after any read, libssh opens the window in full, whatever it still holds. */
static void
take_unread(struct channel *channel)
{
    uint32_t size = channel->n_unread;

    channel->n_unread = 0;
    int got = ssh_channel_read_nonblocking(channel->ssh, buffer_reserve(&channel->unwritten, size),
                                           size, false);
    buffer_commit(&channel->unwritten, (size_t)MAX(got, 0));
    tally_input(&channel->tally,
                (struct slice){ channel->unwritten.data, channel->unwritten.size });
}

static bool
has_input(const struct channel *channel)
{
    return channel->unwritten.size > 0 || channel->n_unread > 0;
}

/* What nothing reads any more is dropped, and counts as ended, so that a tunnel can close. */
static void
relay_input(struct channel *channel)
{
    struct buffer *unwritten = &channel->unwritten;

    if (channel->input < 0 || channel->input_ended)
        return;

    if (unwritten->size == 0 && channel->n_unread > 0)
        take_unread(channel);
    if (unwritten->size > 0 && buffer_write(unwritten, channel->input) < 0 && errno != EAGAIN) {
        buffer_consume(unwritten, unwritten->size);
        channel->input_ends = true;
    }
    if (channel->input_ends && !has_input(channel))
        end_input(channel);
}

static bool
wants_more(const struct channel *channel, const struct outlet *outlet)
{
    return outlet->fd >= 0 && outlet->unsent.size == 0 && !outlet->ended &&
           (!channel->exited || outlet->owed > 0);
}

static void
read_outlet(struct channel *channel, struct outlet *outlet)
{
    size_t wanted = channel->exited ? MIN(outlet->owed, CHUNK) : CHUNK;
    ssize_t got = read(outlet->fd, buffer_reserve(&outlet->unsent, wanted), wanted);

    if (got > 0) {
        buffer_commit(&outlet->unsent, (size_t)got);
        outlet->owed -= MIN(outlet->owed, (size_t)got);
        tally_output(&channel->tally, (size_t)got);
    } else if (got == 0 || errno != EAGAIN || channel->exited) {
        outlet->ended = true;
    }

    /* A socket that has broken takes no more either. */
    if (channel->is_tunnel && got < 0 && errno != EAGAIN)
        channel->exited = true;
}

/* libssh takes nothing beyond the client's window, or while the keys are being changed. */
static void
relay_output(struct channel *channel, size_t index)
{
    struct outlet *outlet = &channel->outlets[index];
    bool is_readable = channel->polled != NULL && channel->polled[1 + index].revents != 0;

    if (wants_more(channel, outlet) && (is_readable || channel->exited))
        read_outlet(channel, outlet);

    uint32_t size = (uint32_t)MIN(outlet->unsent.size, ssh_channel_window_size(channel->ssh));
    if (size == 0 || channel->closed_by_client)
        return;

    int sent = index == 0 ? ssh_channel_write(channel->ssh, outlet->unsent.data, size)
                          : ssh_channel_write_stderr(channel->ssh, outlet->unsent.data, size);
    buffer_consume(&outlet->unsent, (size_t)MAX(sent, 0));
}

static bool
is_drained(const struct channel *channel)
{
    for (size_t i = 0; i < COUNT(channel->outlets); i++) {
        if (channel->outlets[i].unsent.size > 0 || wants_more(channel, &channel->outlets[i]))
            return false;
    }
    return channel->exited || (channel->is_tunnel && channel->outlets[0].ended);
}

/* The status comes first, because a client may close as soon as both directions have ended. */
static void
say_goodbye(struct channel *channel)
{
    tally_end(&channel->tally);
    if (!channel->is_tunnel)
        ssh_channel_request_send_exit_status(channel->ssh, (int)channel->status);
    ssh_channel_send_eof(channel->ssh);

    if (channel->exited || channel->input_ended) {
        channel->closed_by_us = true;
        ssh_channel_close(channel->ssh);
    }
}

/*
 * Like a closed socket, a closed tunnel delivers what it was sent until an answer comes. A server
 * whose answers nobody takes would never read the rest.
 */
static bool
is_delivering(const struct channel *channel)
{
    return channel->is_tunnel && !channel->exited && !channel->input_ended &&
           channel->outlets[0].unsent.size == 0;
}

static void
serve(struct channel *channel)
{
    if (!channel->closed_by_us) {
        relay_input(channel);
        for (size_t i = 0; i < COUNT(channel->outlets); i++)
            relay_output(channel, i);
        if (!channel->closed_by_client && is_drained(channel))
            say_goodbye(channel);
    }

    if (channel->closed_by_client && !is_delivering(channel))
        channel_free(channel);
}

void
channels_serve(void)
{
    struct channel *channel, *next;

    TAILQ_FOREACH_SAFE(channel, &channels, entry, next)
        serve(channel);
}

size_t
channels_awaited(struct pollfd *fds, bool may_send)
{
    struct channel *channel;
    size_t count = 0;

    TAILQ_FOREACH(channel, &channels, entry) {
        bool writes = has_input(channel) && !channel->closed_by_us;
        bool reads = may_send && !channel->closed_by_us;

        channel->polled = &fds[count];
        fds[count++] = (struct pollfd){ writes ? channel->input : -1, POLLOUT, 0 };

        for (size_t i = 0; i < COUNT(channel->outlets); i++) {
            const struct outlet *outlet = &channel->outlets[i];

            fds[count++] = (struct pollfd){ reads && wants_more(channel, outlet) ? outlet->fd : -1,
                                            POLLIN, 0 };
        }
    }
    return count;
}
