#include "ssh/gateway.h"

#include "base/log.h"
#include "proto/channel.h"

#define MAX_MESSAGE MIB

static struct frame_stream frames;
static void (*deliver)(const Link__Up *, struct frame_fds *);

void
gateway_open(int fd, void (*received)(const Link__Up *, struct frame_fds *))
{
    frame_stream_open(&frames, fd, MAX_MESSAGE);
    deliver = received;
}

static _Noreturn void
leave(const struct error *error)
{
    if (error->code != ERROR_UNAVAILABLE)
        log_fatal("nacre-ssh: %s", error->message);
    _exit(EXIT_SUCCESS);
}

void
gateway_send(uint64_t stream, Link__Down__BodyCase kind, void *body, struct frame_fds *fds)
{
    Link__Down down = LINK__DOWN__INIT;
    struct error error;

    /* The bodies are a union of pointers. */
    down.stream = stream;
    down.body_case = kind;
    down.exec = body;

    if (channel_queue(&frames, &down, fds, &error) < 0 || frame_flush(&frames, &error) < 0)
        leave(&error);
}

struct pollfd
gateway_awaited(void)
{
    return (struct pollfd){ frames.fd, frames.backlog > 0 ? POLLIN | POLLOUT : POLLIN, 0 };
}

void
gateway_serve(void)
{
    struct error error;
    int result;

    do {
        cleanup_arena struct arena arena = { 0 };
        cleanup_frame_fds struct frame_fds fds = { 0 };
        void *up;

        result = channel_receive(&frames, &link__up__descriptor, &arena, &up, &fds, &error);
        if (result > 0)
            deliver(up, &fds);
    } while (result > 0);

    if (result < 0 || frame_flush(&frames, &error) < 0)
        leave(&error);
}
