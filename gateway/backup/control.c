#include "gateway/backup/control.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/socket.h"

int
control_send(struct frame_stream *stream, const char *text, struct error *error)
{
    struct slice message = { (const uint8_t *)text, strlen(text) };
    uint8_t *payload = frame_queue(stream, message.size, NULL, error);

    if (payload == NULL)
        return -1;
    memcpy(payload, message.data, message.size);
    return frame_flush(stream, error);
}

int
control_connect_to(const char *state_folder, struct error *error)
{
    cleanup_fd int folder = open(state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int connection = folder < 0 ? error_errno(error, "cannot open %s", state_folder)
                                : socket_connect(folder, CONTROL_SOCKET, error);

    if (connection >= 0)
        return connection;
    if (error->number == ENOENT || error->number == ECONNREFUSED)
        return error_set(error, ERROR_UNAVAILABLE, "no gateway is running");

    error->code = ERROR_FAILED_PRECONDITION;
    return error_wrap(error, "cannot reach the running gateway");
}

/* The answer may take as long as a snapshot does. */
static int
exchange(struct frame_stream *stream, const char *request, struct slice *answer,
         struct error *error)
{
    cleanup_frame_fds struct frame_fds none = { 0 };
    int received;

    if (control_send(stream, request, error) < 0)
        return -1;

    while ((received = frame_receive(stream, answer, &none, error)) == 0)
        (void)poll(&(struct pollfd){ .fd = stream->fd, .events = POLLIN }, 1, -1);
    return received;
}

const char *
control_request(int connection, const char *request, struct arena *arena, struct error *error)
{
    CLEANUP(frame_stream_close) struct frame_stream stream;
    struct slice answer;

    frame_stream_open(&stream, fcntl(connection, F_DUPFD_CLOEXEC, 0), CONTROL_MAX_SIZE);
    if (exchange(&stream, request, &answer, error) < 0) {
        error_wrap(error, "the gateway did not answer");
        return NULL;
    }

    const char *text = arena_copy(arena, answer.data, answer.size);
    if (*text == CONTROL_GRANTED)
        return text + 1;

    error_set(error, ERROR_FAILED_PRECONDITION, "%s", text + (*text != '\0'));
    return NULL;
}
