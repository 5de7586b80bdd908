/* Libraries: bridge proto_link */
#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "bridge/private.h"
#include "nacre/link.pb-c.h"

#define N_CHANNELS 3

/* Besides records, the input has these. The last two are the gateway's acts on a channel. */
enum {
    RAW = RECORD_RESET + 1, /* the payload without the framing */
    EXIT,
    READ,
    CLOSE,
    N_MOVES,
};

/* The gateway has a command on stream 1, whose pipes are full, and a socket. */
static void
add_channels(struct bridge *bridge, int *ours)
{
    static const uint8_t page[4 * KIB];
    int input[2], output[2], dialled[2];

    int made = pipe2(input, O_NONBLOCK) | pipe2(output, O_NONBLOCK) |
               socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, dialled);
    assert(made == 0);

    (void)fcntl(output[1], F_SETPIPE_SZ, (int)sizeof(page));
    ssize_t written = write(input[1], page, sizeof(page)) | write(output[1], page, sizeof(page));
    assert(written > 0);

    channel_adopt(bridge, 0, 1, CHANNEL_READ_END, input[0]);
    channel_adopt(bridge, 2, 1, CHANNEL_WRITE_END, output[1]);
    channel_adopt(bridge, 4, 2, CHANNEL_SOCKET, dialled[1]);
    ours[0] = input[1];
    ours[1] = output[0];
    ours[2] = dialled[0];
}

static void
move(struct buffer *wire, const struct record_session *session, struct record record, int *ours)
{
    static const uint8_t ended[] = { 0x08, 1, LINK__UP__BODY_EXIT << 3 | 2, 0, 0, 0, 0, 0 };
    int *fd = &ours[record.channel / 2 % N_CHANNELS];
    uint8_t bytes[4 * KIB];
    unsigned type = record.type;

    if (type == RAW)
        buffer_append(wire, record.payload.data, record.payload.size);
    else if (type == EXIT)
        record_put(wire, session, &(struct record){ RECORD_FRAME, 0, { ended, sizeof(ended) } });
    else if (type < RAW)
        record_put(wire, session, &record);
    else if (type == CLOSE || read(*fd, bytes, sizeof(bytes)) == 0)
        close_fd(fd);
}

/* Returns false once the bridge has ended. */
static bool
settle(struct bridge *bridge)
{
    struct epoll_event events[16];
    struct error error;
    int stepped;

    do {
        int count = epoll_wait(bridge->epoll, events, COUNT(events), 0);

        for (int i = 0; i < count; i++)
            hub_note_event(events[i].data.ptr, events[i].events);
        stepped = session_step(bridge, &error);
        assert(bridge->n_foreign <= MAX_FOREIGN_CHANNELS);
    } while (stepped > 0);
    return stepped == 0;
}

/* Plays a sandbox to the gateway's side. Each move is a type, a channel, a size and a payload. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_fd int epoll = epoll_create1(0);
    cleanup_buffer struct buffer bytes = { 0 };
    struct error error;
    int wire[2], link[2], ours[N_CHANNELS];

    (void)signal(SIGPIPE, SIG_IGN);
    log_set_level(LOG_LEVEL_ERROR);
    int made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, wire) |
               socketpair(AF_UNIX, SOCK_STREAM, 0, link);
    assert(made == 0);

    struct bridge *bridge = session_new(epoll, &(struct bridge_wire){ .fd = wire[0] }, link[0]);
    bool goes_on = hub_watch(bridge, &bridge->wire_end, wire[0], &error) == 0;
    add_channels(bridge, ours);
    record_greet(&bytes, &bridge->session);

    while (goes_on && size >= 3) {
        struct slice payload = { data + 3, MIN(data[2], size - 3) };

        move(&bytes, &bridge->session, (struct record){ data[0] % N_MOVES, data[1] % 8, payload },
             ours);
        goes_on = buffer_write(&bytes, wire[1]) >= 0 && settle(bridge);
        data += 3 + payload.size;
        size -= 3 + payload.size;
    }

    session_free(bridge);
    close(wire[1]);
    close(link[1]);
    for (size_t i = 0; i < N_CHANNELS; i++)
        close_fd(&ours[i]);
    return 0;
}
