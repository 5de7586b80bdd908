/* Libraries: base */
#include <assert.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/frame.h"

#define HEADER_SIZE 4
#define MAX_PAYLOAD 300

/* Takes the frames that have arrived, and compares them with the input from *expected on. */
static int
receive_all(struct frame_stream *stream, const uint8_t **expected)
{
    struct slice payload;
    struct frame_fds fds;
    struct error error;
    int received;

    while ((received = frame_receive(stream, &payload, &fds, &error)) > 0) {
        assert(fds.count == 0 && payload.size <= MAX_PAYLOAD);
        assert(memcmp(payload.data, *expected + HEADER_SIZE, payload.size) == 0);
        *expected += HEADER_SIZE + payload.size;
    }
    return received;
}

/* The first byte sets the size of the pieces in which the rest arrives. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct frame_stream stream;
    int pair[2];

    if (size == 0)
        return 0;

    int made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair);
    assert(made == 0);
    frame_stream_open(&stream, pair[0], MAX_PAYLOAD);

    const uint8_t *expected = data + 1;
    for (size_t sent = 1; sent < size;) {
        ssize_t written = write(pair[1], data + sent, MIN(size - sent, data[0] + 1U));

        assert(written > 0);
        sent += written;
        if (receive_all(&stream, &expected) < 0)
            break;
    }

    close(pair[1]);
    frame_stream_close(&stream);
    return 0;
}
