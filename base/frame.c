#include "base/frame.h"

#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"

#define HEADER_SIZE 4
#define READ_SIZE (4 * KIB)

/* In `arrived`: the rest of one frame's descriptors. */
#define LOST_FDS (-1)

struct frame_output {
    STAILQ_ENTRY(frame_output) entry;
    struct frame_fds fds;
    size_t size;
    size_t sent;
    uint8_t data[];
};

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(FRAME_MAX_FDS * sizeof(int))];
};

void
frame_fds_close(struct frame_fds *fds)
{
    while (fds->count > 0)
        close_fd(&fds->fd[--fds->count]);
}

void
frame_stream_open(struct frame_stream *stream, int fd, size_t max_size)
{
    *stream = (struct frame_stream){ .fd = fd, .max_size = max_size };
    STAILQ_INIT(&stream->output);
}

static void
drop_first_output(struct frame_stream *stream)
{
    struct frame_output *frame = STAILQ_FIRST(&stream->output);

    STAILQ_REMOVE_HEAD(&stream->output, entry);
    frame_fds_close(&frame->fds);

    /* It may have carried a provider's secret. */
    explicit_bzero(frame->data, frame->size);
    free(frame);
}

void
frame_stream_close(struct frame_stream *stream)
{
    while (!STAILQ_EMPTY(&stream->output))
        drop_first_output(stream);
    while (stream->n_arrived > 0)
        close_fd(&stream->arrived[--stream->n_arrived]);
    buffer_free(&stream->input);
    close_fd(&stream->fd);
    stream->backlog = stream->backlog_fds = stream->delivered = 0;
}

uint8_t *
frame_queue(struct frame_stream *stream, size_t size, struct frame_fds *fds, struct error *error)
{
    cleanup_frame_fds struct frame_fds taken = { 0 };

    if (fds != NULL) {
        taken = *fds;
        fds->count = 0;
    }
    if (size > FRAME_MAX_SIZE) {
        error_set(error, ERROR_RESOURCE_EXHAUSTED, "%zu bytes are over a frame's limit of %zu",
                  size, FRAME_MAX_SIZE);
        return NULL;
    }
    if (stream->backlog > FRAME_MAX_BACKLOG) {
        error_set(error, ERROR_RESOURCE_EXHAUSTED, "the peer has left %zu bytes unread",
                  stream->backlog);
        return NULL;
    }

    struct frame_output *frame = xmalloc(sizeof(*frame) + HEADER_SIZE + size);
    *frame = (struct frame_output){ .fds = taken, .size = HEADER_SIZE + size };
    frame->data[0] = (uint8_t)taken.count;
    frame->data[1] = (uint8_t)(size >> 16);
    frame->data[2] = (uint8_t)(size >> 8);
    frame->data[3] = (uint8_t)size;
    taken.count = 0;

    STAILQ_INSERT_TAIL(&stream->output, frame, entry);
    stream->backlog += frame->size;
    stream->backlog_fds += frame->fds.count;
    return frame->data + HEADER_SIZE;
}

static ssize_t
send_part(int fd, struct frame_output *frame)
{
    struct iovec part = { frame->data + frame->sent, frame->size - frame->sent };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    size_t fds_size = frame->fds.count * sizeof(int);
    union control control = { .space = { 0 } };

    if (fds_size > 0) {
        control.header.cmsg_len = CMSG_LEN(fds_size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), frame->fds.fd, fds_size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fds_size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

int
frame_flush(struct frame_stream *stream, struct error *error)
{
    for (struct frame_output *frame; (frame = STAILQ_FIRST(&stream->output)) != NULL;) {
        ssize_t sent = send_part(stream->fd, frame);

        if (sent < 0)
            return errno == EAGAIN ? 0 : error_errno(error, "cannot send");

        stream->backlog_fds -= frame->fds.count;
        frame_fds_close(&frame->fds);
        frame->sent += (size_t)sent;
        stream->backlog -= (size_t)sent;
        if (frame->sent == frame->size)
            drop_first_output(stream);
    }
    return 0;
}

/* Returns false if there were more descriptors than the frames on their way can claim. */
static bool
keep_fds(struct frame_stream *stream, struct msghdr *message)
{
    bool kept = true;

    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;

        for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int fd;

            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
            kept = kept && stream->n_arrived < COUNT(stream->arrived);
            if (kept)
                stream->arrived[stream->n_arrived++] = fd;
            else
                close(fd);
        }
    }
    return kept;
}

/* Reads once. Returns 1 if bytes came. */
static int
receive_part(struct frame_stream *stream, size_t missing, struct error *error)
{
    size_t wanted = MAX(missing, READ_SIZE);
    struct iovec part = { buffer_reserve(&stream->input, wanted), wanted };
    union control control;
    struct msghdr message = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };

    ssize_t got =
        TEMP_FAILURE_RETRY(recvmsg(stream->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    if (got < 0)
        return errno == EAGAIN ? 0 : error_errno(error, "cannot receive");
    if (!keep_fds(stream, &message))
        return error_set(error, ERROR_INVALID_ARGUMENT, "descriptors came without a frame");
    if (message.msg_flags & MSG_CTRUNC) {
        if (!stream->may_lose_fds || stream->n_arrived == COUNT(stream->arrived))
            return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                             "no room for the descriptors that came");
        stream->arrived[stream->n_arrived++] = LOST_FDS;
    }
    if (got == 0)
        return error_set(error, ERROR_UNAVAILABLE, "the other end has closed");

    buffer_commit(&stream->input, (size_t)got);
    return 1;
}

static int
deliver(struct frame_stream *stream, size_t size, struct slice *payload, struct frame_fds *fds,
        struct error *error)
{
    size_t count = stream->input.data[0];

    for (size_t i = 0; i < MIN(count, stream->n_arrived); i++) {
        if (stream->arrived[i] == LOST_FDS)
            count = i + 1;
    }
    if (count > FRAME_MAX_FDS || count > stream->n_arrived)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a frame lacks its %zu descriptors", count);

    fds->count = count;
    stream->n_arrived -= count;
    memcpy(fds->fd, stream->arrived, count * sizeof(int));
    memmove(stream->arrived, stream->arrived + count, stream->n_arrived * sizeof(int));
    if (count > 0 && fds->fd[count - 1] == LOST_FDS)
        frame_fds_close(fds);

    *payload = (struct slice){ stream->input.data + HEADER_SIZE, size };
    stream->delivered = HEADER_SIZE + size;
    return 1;
}

int
frame_receive(struct frame_stream *stream, struct slice *payload, struct frame_fds *fds,
              struct error *error)
{
    struct buffer *input = &stream->input;
    int progress;

    buffer_consume(input, stream->delivered);
    stream->delivered = 0;

    do {
        size_t size = 0;

        if (input->size >= HEADER_SIZE)
            size = (size_t)input->data[1] << 16 | (size_t)input->data[2] << 8 | input->data[3];
        if (size > stream->max_size)
            return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                             "a frame of %zu bytes is over the limit of %zu", size,
                             stream->max_size);
        if (input->size >= HEADER_SIZE + size)
            return deliver(stream, size, payload, fds, error);

        progress = receive_part(stream, HEADER_SIZE + size - input->size, error);
    } while (progress > 0);

    /* An idle stream holds no memory. */
    if (input->size == 0)
        buffer_free(input);
    return progress;
}
