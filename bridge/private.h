/*
 * A bridge's parts. hub.c waits for descriptors, session.c works the wire, frames.c the link, and
 * channel.c the descriptors that frames bring.
 *
 * Every descriptor is edge-triggered. An event only sets flags; all work is done in session_step,
 * a bounded amount at a time, so that no bridge can starve another.
 */
#pragma once

#include "base/frame.h"
#include "base/table.h"
#include "bridge/bridge.h"
#include "bridge/record.h"

/* What a channel may send before it gets credit. */
#define CHANNEL_WINDOW (256 * KIB)

/* Channels that the other side has opened: the link's streams have three pipes each. */
#define MAX_FOREIGN_CHANNELS 4096

/* What the gateway holds for all of a sandbox's sockets, whose readers may all have stalled. */
#define MAX_SOCKET_MEMORY (64 * MIB)

/* With this much still to be written to the wire, nothing more is read for it. */
#define CONGESTED_OUTPUT (256 * KIB)

struct endpoint {
    struct bridge *bridge;
    struct channel *channel; /* NULL for the wire and the link */
    int fd;
    bool readable;
    bool writable;
    bool hung_up;
};

TAILQ_HEAD(channels, channel);

struct bridge {
    int epoll;
    bool is_queued; /* by the hub */
    TAILQ_ENTRY(bridge) entry;
    bool is_known;
    LIST_ENTRY(bridge) known;

    /* NULL on the gateway's side. */
    bridge_connect *connect;
    void *context;

    struct bridge_wire wire;
    struct endpoint wire_end;
    struct buffer input;
    struct buffer output;
    struct record_session session;
    enum {
        BRIDGE_GREETING,
        BRIDGE_OPEN,
        BRIDGE_LEAVING, /* once the output is written */
    } state;

    struct endpoint link_end; /* its fd is -1 until the session is open */
    struct frame_stream link;
    struct buffer parts; /* of the frame that is arriving */

    struct table channels;
    struct channels all;     /* pipes first, so that a sandbox cannot lengthen the search for one */
    struct channels touched; /* by an event or a record */
    struct channels sending; /* these have bytes to read, and credit */
    size_t n_foreign;
    size_t socket_memory;
    uint64_t next_channel; /* even on the gateway's side, odd on the other */
};

/* Sets up `endpoint` and has the bridge's epoll watch the descriptor. */
int hub_watch(struct bridge *, struct endpoint *, int fd, struct error *);
void hub_unwatch(struct endpoint *);
void hub_note_event(struct endpoint *, uint32_t epoll_events);

/* Takes the wire and, on the gateway's side, the link. Nothing is watched yet. */
struct bridge *session_new(int epoll, const struct bridge_wire *, int link_fd);
void session_free(struct bridge *);

/* Returns 1 if there is more to do at once, 0 to wait for an event, or -1 when it is over. */
int session_step(struct bridge *, struct error *);

void session_send(struct bridge *, enum record_type, uint64_t channel, struct slice payload);

/* Passes frames on from the link, and from the wire. */
int frames_read(struct bridge *, struct error *);
int frames_hear(struct bridge *, const struct record *, struct error *);

/* A frame that must not overtake the bytes that were written to its stream's pipes before it. */
struct held_frame;
void frames_let_go(struct bridge *, struct held_frame *);

/* What a descriptor is to the one who receives it. */
enum channel_kind {
    CHANNEL_NONE,
    CHANNEL_READ_END,
    CHANNEL_WRITE_END,
    CHANNEL_SOCKET,
};

enum channel_kind channel_kind_of(int fd);

/* For a descriptor from the link, which this takes. On failure the other side's is reset. */
void channel_adopt(struct bridge *, uint64_t id, uint64_t stream, enum channel_kind, int fd);

/* For one from the wire. Returns its stand-in, or -1 after resetting the other side's. */
int channel_open(struct bridge *, uint64_t id, uint64_t stream, enum channel_kind);

int channel_hear(struct bridge *, const struct record *, struct error *);
void channel_touch(struct channel *);

/* Moves bytes for the channels that are ready. */
void channels_work(struct bridge *);
void channels_close(struct bridge *);

/*
 * Returns how many of the stream's pipes have bytes on their way to the wire, or else from it. Each
 * calls frames_let_go once those have passed.
 */
size_t channels_hold(struct bridge *, uint64_t stream, bool to_wire, struct held_frame *);
