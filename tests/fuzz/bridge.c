/* Libraries: bridge */
#include <assert.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "bridge/private.h"

#define RAW 0xff

/* Each record is its type, its channel, its size and its payload. RAW leaves the framing out. */
static void
make_records(struct buffer *wire, const struct record_session *session, struct slice input)
{
    record_greet(wire, session);
    while (input.size >= 3) {
        struct slice payload = { input.data + 3, MIN(input.data[2], input.size - 3) };

        if (input.data[0] == RAW)
            buffer_append(wire, payload.data, payload.size);
        else
            record_put(wire, session, &(struct record){ input.data[0], input.data[1], payload });
        input = (struct slice){ payload.data + payload.size, input.size - 3 - payload.size };
    }
}

/* Plays a sandbox to the gateway's side, which has a command running on stream 1. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_fd int epoll = epoll_create1(0);
    cleanup_buffer struct buffer bytes = { 0 };
    struct error error;
    int wire[2], link[2], output[2];

    (void)signal(SIGPIPE, SIG_IGN);
    log_set_level(LOG_LEVEL_ERROR);
    int made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, wire) |
               socketpair(AF_UNIX, SOCK_STREAM, 0, link) | pipe(output);
    assert(made == 0);

    struct bridge *bridge = session_new(epoll, &(struct bridge_wire){ .fd = wire[0] }, link[0]);
    int stepped = hub_watch(bridge, &bridge->wire_end, wire[0], &error);
    channel_adopt(bridge, 2, 1, CHANNEL_WRITE_END, output[1]);

    make_records(&bytes, &bridge->session, (struct slice){ data, size });
    while (stepped >= 0 && (buffer_write(&bytes, wire[1]) > 0 || stepped > 0)) {
        bridge->wire_end.readable = true;
        stepped = session_step(bridge, &error);
        assert(bridge->n_foreign <= MAX_FOREIGN_CHANNELS);
    }

    session_free(bridge);
    close(wire[1]);
    close(link[1]);
    close(output[0]);
    return 0;
}
