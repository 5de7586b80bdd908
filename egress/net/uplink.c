#include "egress/net/uplink.h"

#include "base/log.h"

static const char *program_name;
static struct frame_stream stream;
static struct watch *watch;

static _Noreturn void
ended(const struct error *error)
{
    if (error->code != ERROR_UNAVAILABLE)
        log_fatal("%s: %s", program_name, error->message);

    /* Not exit: that would wait for threads which a resolver may hold for long. */
    _exit(0);
}

void
uplink_open(const char *program, int fd, struct task *task, bool may_lose_fds)
{
    program_name = program;
    frame_stream_open(&stream, fd, FRAME_MAX_SIZE);
    stream.may_lose_fds = may_lose_fds;
    watch = watch_open(task, fd);
    watch_want(watch, true, false);
}

void *
uplink_receive(const ProtobufCMessageDescriptor *type, struct arena *arena, struct frame_fds *fds)
{
    struct error error;
    void *message;

    int result = channel_receive(&stream, type, arena, &message, fds, &error);
    if (result < 0)
        ended(&error);
    return result > 0 ? message : NULL;
}

void
uplink_send(const void *message)
{
    uplink_queue(message);
    uplink_flush();
}

void
uplink_queue(const void *message)
{
    struct error error;

    if (channel_queue(&stream, message, NULL, &error) < 0)
        ended(&error);
}

void
uplink_flush(void)
{
    struct error error;

    if (frame_flush(&stream, &error) < 0)
        ended(&error);
    watch_want(watch, true, stream.backlog > 0);
}

size_t
uplink_backlog(void)
{
    return stream.backlog;
}
