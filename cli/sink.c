#include "cli/sink.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

void
sink_open(struct sink *sink, int fd)
{
    struct stat status;

    *sink = (struct sink){ .fd = fd, .kind = SINK_OTHER };
    if (fstat(fd, &status) < 0 || isatty(fd))
        return;

    if (S_ISSOCK(status.st_mode)) {
        sink->kind = SINK_SOCKET;
    } else if (!S_ISFIFO(status.st_mode)) {
        sink->kind = SINK_FILE;
    } else {
        /* Opening a pipe again gives flags of our own. Another user's pipe does not allow it. */
        char path[sizeof "/proc/self/fd/-2147483648"];

        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        int own = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (own >= 0)
            *sink = (struct sink){ .fd = own, .kind = SINK_PIPE };
    }
}

void
sink_close(struct sink *sink)
{
    if (sink->kind == SINK_PIPE)
        close_fd(&sink->fd);
    buffer_free(&sink->pending);
}

static ssize_t
write_once(const struct sink *sink, const uint8_t *data, size_t size)
{
    struct pollfd room = { .fd = sink->fd, .events = POLLOUT };

    switch (sink->kind) {
    case SINK_SOCKET:
        return send(sink->fd, data, size, MSG_DONTWAIT);
    case SINK_OTHER:
        /* This much is what a descriptor that polls as writable takes without a wait. */
        return poll(&room, 1, 0) > 0 ? write(sink->fd, data, MIN(size, PIPE_BUF)) : 0;
    default:
        return write(sink->fd, data, size);
    }
}

static ssize_t
write_some(const struct sink *sink, const uint8_t *data, size_t size)
{
    size_t done = 0;

    while (done < size) {
        ssize_t written = write_once(sink, data + done, size - done);

        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return -1;
        if (written <= 0)
            break;
        done += (size_t)written;
    }
    return (ssize_t)done;
}

int
sink_write(struct sink *sink, const void *data, size_t size)
{
    ssize_t written = sink->pending.size > 0 ? 0 : write_some(sink, data, size);

    if (written < 0)
        return -1;
    if ((size_t)written < size)
        buffer_append(&sink->pending, (const uint8_t *)data + written, size - (size_t)written);
    return 0;
}

int
sink_flush(struct sink *sink)
{
    ssize_t written = write_some(sink, sink->pending.data, sink->pending.size);

    if (written > 0)
        buffer_consume(&sink->pending, (size_t)written);
    return written < 0 ? -1 : 0;
}
