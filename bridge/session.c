/* One connection of a gateway over the wire: the greeting, the records, and the end. */
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "bridge/private.h"

#define READ_SIZE (128 * KIB)

/* With this much that the link has not taken, the wire is not read. */
#define CONGESTED_LINK MIB

/* Only a peer that provokes answers and reads none of them gets here. */
#define MAX_OUTPUT (FRAME_MAX_SIZE + 4 * MIB)

struct bridge *
session_new(int epoll, const struct bridge_wire *wire, int link_fd)
{
    struct bridge *bridge = xmalloc(sizeof(*bridge));

    *bridge = (struct bridge){
        .epoll = epoll,
        .wire = *wire,
        .wire_end.fd = -1,
        .link_end.fd = -1,
        .next_channel = link_fd >= 0 ? 2 : 1,
    };
    frame_stream_open(&bridge->link, link_fd, FRAME_MAX_SIZE);
    TAILQ_INIT(&bridge->all);
    TAILQ_INIT(&bridge->touched);
    TAILQ_INIT(&bridge->sending);

    if (link_fd >= 0) {
        random_bytes(&bridge->session, sizeof(bridge->session));
        if (wire->lasting)
            record_pad(&bridge->output);
        record_greet(&bridge->output, &bridge->session);
    }
    return bridge;
}

/* The link goes before the pipes, so that nobody takes their end for that of a command. */
static void
close_link(struct bridge *bridge)
{
    struct error ignored;

    bridge->state = BRIDGE_GREETING;
    (void)frame_flush(&bridge->link, &ignored);
    hub_unwatch(&bridge->link_end);
    bridge->link_end = (struct endpoint){ .fd = -1 };
    frame_stream_close(&bridge->link);
    channels_close(bridge);
    buffer_free(&bridge->parts);
}

void
session_free(struct bridge *bridge)
{
    close_link(bridge);
    hub_unwatch(&bridge->wire_end);
    if (bridge->wire.close != NULL)
        bridge->wire.close(bridge->wire.context);
    else
        close(bridge->wire.fd);

    buffer_free(&bridge->input);
    buffer_free(&bridge->output);
    free(bridge);
}

void
session_send(struct bridge *bridge, enum record_type type, uint64_t channel, struct slice payload)
{
    record_put(&bridge->output, &bridge->session, &(struct record){ type, channel, payload });
}

static bool
outlasts_sessions(const struct bridge *bridge)
{
    return bridge->connect != NULL && bridge->wire.lasting;
}

/* Returns -1 if the bridge ends with the session. A supervisor's last words are still sent. */
static int
end_session(struct bridge *bridge, const struct error *cause)
{
    if (cause->code == ERROR_DATA_LOSS && !outlasts_sessions(bridge))
        log_warn("closing a bridge: %s", cause->message);
    if (bridge->connect == NULL)
        return -1;

    close_link(bridge);
    session_send(bridge, RECORD_GOODBYE, 0, (struct slice){ 0 });
    if (!outlasts_sessions(bridge))
        bridge->state = BRIDGE_LEAVING;
    return 0;
}

static int
begin_session(struct bridge *bridge, const struct record_session *session, struct error *error)
{
    if (bridge->connect == NULL) {
        if (memcmp(session, &bridge->session, sizeof(*session)) == 0)
            bridge->state = BRIDGE_OPEN;
        return 0;
    }

    int fd = bridge->connect(bridge->context, error);
    if (fd < 0)
        return -1;

    frame_stream_open(&bridge->link, fd, FRAME_MAX_SIZE);
    bridge->session = *session;
    bridge->state = BRIDGE_OPEN;
    buffer_free(&bridge->output);
    record_greet(&bridge->output, session);
    return 0;
}

static int
hear(struct bridge *bridge, const struct record *record, struct error *error)
{
    if (record->type == RECORD_FRAME || record->type == RECORD_PART)
        return frames_hear(bridge, record, error);
    if (record->type == RECORD_GOODBYE)
        return error_set(error, ERROR_UNAVAILABLE, "the other side has left");
    return channel_hear(bridge, record, error);
}

static int
take_input(struct bridge *bridge, struct error *error)
{
    while (bridge->state != BRIDGE_LEAVING) {
        struct record_session session;
        struct record record;

        if (bridge->state == BRIDGE_GREETING) {
            if (!record_find_greeting(&bridge->input, &session))
                break;
            if (begin_session(bridge, &session, error) < 0)
                return -1;
            continue;
        }

        int taken = record_take(&bridge->input, &bridge->session, &record, error);
        if (taken == 0)
            break;
        if ((taken < 0 || hear(bridge, &record, error) < 0) && end_session(bridge, error) < 0)
            return -1;
    }
    return 0;
}

static bool
may_read_wire(const struct bridge *bridge)
{
    return bridge->wire_end.readable && bridge->link.backlog < CONGESTED_LINK;
}

static int
read_wire(struct bridge *bridge, struct error *error)
{
    const struct bridge_wire *wire = &bridge->wire;
    uint8_t *room = buffer_reserve(&bridge->input, READ_SIZE);
    ssize_t got = wire->read != NULL ? wire->read(wire->context, room, READ_SIZE)
                                     : read(wire->fd, room, READ_SIZE);

    if (got > 0) {
        if (bridge->state != BRIDGE_LEAVING)
            buffer_commit(&bridge->input, (size_t)got);
        return take_input(bridge, error);
    }

    bridge->wire_end.readable = false;
    if (got < 0)
        return errno == EAGAIN ? 0 : error_errno(error, "cannot read from the other side");
    if (!outlasts_sessions(bridge))
        return error_set(error, ERROR_UNAVAILABLE, "the other side has closed");

    close_link(bridge);
    buffer_free(&bridge->input);
    return 0;
}

static int
write_wire(struct bridge *bridge, struct error *error)
{
    const struct bridge_wire *wire = &bridge->wire;
    struct buffer *output = &bridge->output;

    while (output->size > 0 && bridge->wire_end.writable) {
        ssize_t written = wire->write != NULL
                              ? wire->write(wire->context, output->data, output->size)
                              : write(wire->fd, output->data, output->size);

        if (written > 0)
            buffer_consume(output, (size_t)written);
        else if (written == 0 || errno == EAGAIN || bridge->wire_end.readable)
            bridge->wire_end.writable = false; /* what has come is read before the error is */
        else
            return error_errno(error, "cannot write to the other side");
    }

    if (output->size > MAX_OUTPUT)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED, "the other side does not read");
    if (output->size == 0 && bridge->state == BRIDGE_LEAVING)
        return error_set(error, ERROR_UNAVAILABLE, "the link has ended");
    return 0;
}

/* On the gateway's side the link is there before the session, so that its closing is noticed. */
static int
work_link(struct bridge *bridge, struct error *error)
{
    if (bridge->link.fd < 0)
        return 0;
    if (bridge->link_end.fd < 0 && hub_watch(bridge, &bridge->link_end, bridge->link.fd, error) < 0)
        return -1;
    if (frames_read(bridge, error) < 0)
        return -1;

    channels_work(bridge);
    return frame_flush(&bridge->link, error);
}

static bool
has_work(const struct bridge *bridge)
{
    bool has_room = bridge->output.size < CONGESTED_OUTPUT;

    return may_read_wire(bridge) || (has_room && !TAILQ_EMPTY(&bridge->sending)) ||
           (bridge->link_end.readable && (has_room || bridge->link_end.hung_up));
}

int
session_step(struct bridge *bridge, struct error *error)
{
    if (may_read_wire(bridge) && read_wire(bridge, error) < 0)
        return -1;
    if (work_link(bridge, error) < 0 && end_session(bridge, error) < 0)
        return -1;
    if (write_wire(bridge, error) < 0)
        return -1;
    if (has_work(bridge))
        return 1;

    /* An idle bridge holds no memory. */
    if (bridge->input.size == 0)
        buffer_free(&bridge->input);
    if (bridge->output.size == 0)
        buffer_free(&bridge->output);
    return 0;
}
