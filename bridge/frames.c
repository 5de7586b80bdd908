/* The link's frames, to and from the wire. Only their stream and their kind are looked at. */
#include <string.h>

#include "base/memory.h"
#include "bridge/private.h"
#include "nacre/link.pb-c.h"

#define MAX_FRAMES_AT_ONCE 64
#define MAX_HELD_FRAME 256
#define MAX_FRAME_FROM_SANDBOX MIB
#define STREAM_KEY 0x08

struct held_frame {
    size_t holders;
    bool to_wire;
    size_t size;
    uint8_t payload[];
};

struct heading {
    uint64_t stream;
    uint64_t body; /* the field's number */
};

static uint64_t
take_varint(struct slice *bytes)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && bytes->size > 0; shift += 7) {
        uint8_t byte = bytes->data[0];

        *bytes = (struct slice){ bytes->data + 1, bytes->size - 1 };
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Both ends write fields in order. A sandbox that does not only garbles its own output. */
static struct heading
heading_of(struct slice payload)
{
    uint64_t key = take_varint(&payload), stream = 0;

    if (key == STREAM_KEY) {
        stream = take_varint(&payload);
        key = take_varint(&payload);
    }
    return (struct heading){ stream, key >> 3 };
}

static bool
is_gateway_side(const struct bridge *bridge)
{
    return bridge->connect == NULL;
}

/* Exit and EndInput say that a stream's bytes are all in its pipes, which must be so on arrival. */
static bool
hold(struct bridge *bridge, struct slice payload, bool to_wire)
{
    struct heading heading = heading_of(payload);
    bool goes_down = to_wire == is_gateway_side(bridge);
    uint64_t last = goes_down ? LINK__DOWN__BODY_END_INPUT : LINK__UP__BODY_EXIT;

    if (heading.body != last || payload.size > MAX_HELD_FRAME)
        return false;

    struct held_frame *frame = xmalloc(sizeof(*frame) + payload.size);
    *frame = (struct held_frame){ .to_wire = to_wire, .size = payload.size };
    memcpy(frame->payload, payload.data, payload.size);

    frame->holders = channels_hold(bridge, heading.stream, to_wire, frame);
    if (frame->holders > 0)
        return true;
    free(frame);
    return false;
}

static void
send_to_wire(struct bridge *bridge, struct slice payload, struct frame_fds *fds)
{
    uint64_t stream = heading_of(payload).stream, first = bridge->next_channel;
    uint8_t kinds[FRAME_MAX_FDS] = { 0 };

    while (payload.size > RECORD_MAX_PAYLOAD - sizeof(kinds)) {
        size_t size = MIN(payload.size, RECORD_MAX_PAYLOAD);

        session_send(bridge, RECORD_PART, 0, (struct slice){ payload.data, size });
        payload = (struct slice){ payload.data + size, payload.size - size };
    }
    for (size_t i = 0; i < fds->count; i++)
        kinds[i] = channel_kind_of(fds->fd[i]);

    uint8_t *room = record_reserve(&bridge->output);
    memcpy(mempcpy(room, payload.data, payload.size), kinds, sizeof(kinds));
    record_commit(&bridge->output, &bridge->session,
                  &(struct record){ RECORD_FRAME, first, { room, payload.size + sizeof(kinds) } });

    for (size_t i = 0; i < fds->count; i++, bridge->next_channel += 2)
        channel_adopt(bridge, bridge->next_channel, stream, kinds[i], take_fd(&fds->fd[i]));
}

static int
send_to_link(struct bridge *bridge, struct slice payload, struct frame_fds *fds,
             struct error *error)
{
    uint8_t *room = frame_queue(&bridge->link, payload.size, fds, error);

    if (room == NULL)
        return -1;
    if (payload.size > 0)
        memcpy(room, payload.data, payload.size);
    return 0;
}

void
frames_let_go(struct bridge *bridge, struct held_frame *frame)
{
    struct slice payload = { frame->payload, frame->size };
    struct frame_fds none = { 0 };
    struct error ignored;

    if (--frame->holders > 0)
        return;

    /* The wire is not read while the link is behind, so its queue has room. */
    if (bridge->state == BRIDGE_OPEN && frame->to_wire)
        send_to_wire(bridge, payload, &none);
    else if (bridge->state == BRIDGE_OPEN)
        (void)send_to_link(bridge, payload, &none, &ignored);
    free(frame);
}

int
frames_read(struct bridge *bridge, struct error *error)
{
    for (int i = 0; i < MAX_FRAMES_AT_ONCE && bridge->link_end.readable; i++) {
        cleanup_frame_fds struct frame_fds fds = { 0 };
        struct slice payload;

        /* A link that has closed has little left to say, and must not wait for a stuck wire. */
        if (bridge->output.size >= CONGESTED_OUTPUT && !bridge->link_end.hung_up)
            break;

        int received = frame_receive(&bridge->link, &payload, &fds, error);
        if (received < 0)
            return error_wrap(error, "the link has ended");
        if (received == 0)
            bridge->link_end.readable = false;
        else if (fds.count > 0 || !hold(bridge, payload, true))
            send_to_wire(bridge, payload, &fds);
    }
    return 0;
}

/* If one cannot be made the frame gets none, as on a link whose reader has no room for them. */
static int
open_channels(struct bridge *bridge, uint64_t first, uint64_t stream, const uint8_t *kinds,
              struct frame_fds *fds, struct error *error)
{
    bool complete = true;

    for (size_t i = 0; i < FRAME_MAX_FDS && kinds[i] != CHANNEL_NONE; i++) {
        if (kinds[i] > CHANNEL_SOCKET || (is_gateway_side(bridge) && kinds[i] != CHANNEL_SOCKET))
            return error_set(error, ERROR_DATA_LOSS, "a frame has the wrong kind of descriptor");

        fds->fd[fds->count] = channel_open(bridge, first + 2 * i, stream, kinds[i]);
        complete = fds->fd[fds->count++] >= 0 && complete;
    }
    if (!complete)
        frame_fds_close(fds);
    return 0;
}

int
frames_hear(struct bridge *bridge, const struct record *record, struct error *error)
{
    size_t limit = is_gateway_side(bridge) ? MAX_FRAME_FROM_SANDBOX : FRAME_MAX_SIZE;
    cleanup_frame_fds struct frame_fds fds = { 0 };

    if (!buffer_append_capped(&bridge->parts, record->payload.data, record->payload.size,
                              limit + FRAME_MAX_FDS))
        return error_set(error, ERROR_DATA_LOSS, "a frame is over the limit of %zu bytes", limit);
    if (record->type == RECORD_PART)
        return 0;

    cleanup_buffer struct buffer whole = bridge->parts;
    bridge->parts = (struct buffer){ 0 };
    if (whole.size < FRAME_MAX_FDS)
        return error_set(error, ERROR_DATA_LOSS, "a frame is cut short");

    struct slice payload = { whole.data, whole.size - FRAME_MAX_FDS };
    if (open_channels(bridge, record->channel, heading_of(payload).stream,
                      whole.data + payload.size, &fds, error) < 0)
        return -1;
    if (fds.count == 0 && hold(bridge, payload, false))
        return 0;
    return send_to_link(bridge, payload, &fds, error);
}
