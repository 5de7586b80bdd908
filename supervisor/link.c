#include "supervisor/link.h"

#include "base/log.h"
#include "base/text.h"
#include "proto/channel.h"
#include "supervisor/loop.h"

#define MAX_NETWORK_BACKLOG (256 * KIB)

static void accept_gateway(struct watch *);
static void serve(struct watch *);

static const struct link_handler *handler;
static struct listener listener = { .watch.ready = accept_gateway };
static struct watch connection = { .fd = -1, .ready = serve };
static struct frame_stream frames;

/* Whoever is sending may be using a command that hanging up would free, so `serve` does that. */
static void
break_connection(void)
{
    shutdown(connection.fd, SHUT_RDWR);
}

static void
flush(void)
{
    struct error error;

    if (frame_flush(&frames, &error) < 0)
        break_connection();
    watch_set(&connection, frames.backlog > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void
link_answer(uint64_t stream, Link__Up__BodyCase kind, void *body, struct frame_fds *fds)
{
    Link__Up up = LINK__UP__INIT;
    struct error error;

    if (connection.fd < 0) {
        if (fds != NULL)
            frame_fds_close(fds);
        return;
    }

    /* The bodies are a union of pointers. */
    up.stream = stream;
    up.body_case = kind;
    up.hello = body;

    if (channel_queue(&frames, &up, fds, &error) < 0)
        break_connection();
    flush();
}

bool
link_has_room(void)
{
    return connection.fd >= 0 && frames.backlog < MAX_NETWORK_BACKLOG;
}

void
link_tell(Link__Up__BodyCase kind, void *body, struct frame_fds *fds)
{
    link_answer(0, kind, body, fds);
}

void
link_refuse(uint64_t stream, const struct error *error)
{
    Link__Failure failure = LINK__FAILURE__INIT;
    char message[sizeof(error->message)];

    text_escape(message, sizeof(message), error->message);
    failure.code = error->code;
    failure.message = message;
    link_answer(stream, LINK__UP__BODY_FAILURE, &failure, NULL);
}

static void
hang_up(void)
{
    if (connection.fd < 0)
        return;

    watch_set(&connection, 0);
    connection.fd = -1;
    frame_stream_close(&frames);
    handler->lost();
}

static void
serve(UNUSED struct watch *watch)
{
    struct error error;
    int received;

    flush();
    do {
        cleanup_arena struct arena arena = { 0 };
        cleanup_frame_fds struct frame_fds fds = { 0 };
        void *down = NULL;

        received = channel_receive(&frames, &link__down__descriptor, &arena, &down, &fds, &error);
        if (received > 0)
            handler->received(down, &arena, &fds);
    } while (received > 0);

    if (received < 0) {
        if (error.code != ERROR_UNAVAILABLE)
            log_warn("dropping the link: %s", error.message);
        hang_up();
    }
}

/* A peer in our pid namespace is a command. One outside it has no pid here. */
static bool
is_from_outside(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == 0;
}

static void
accept_gateway(UNUSED struct watch *watch)
{
    cleanup_fd int fd = listener_accept(&listener, NULL, NULL);

    if (fd < 0 || !is_from_outside(fd))
        return;

    hang_up();
    connection.fd = take_fd(&fd);
    frame_stream_open(&frames, connection.fd, FRAME_MAX_SIZE);
    handler->connected();
}

void
link_listen(int fd, const struct link_handler *given)
{
    handler = given;
    listener.watch.fd = fd;
    watch_set(&listener.watch, EPOLLIN);
}
