/*
 * Frames, with descriptors attached, over a unix stream socket. The link and the channels to the
 * gateway's helper programs are made of these.
 *
 * A frame is four bytes, big-endian: the number of descriptors in the first, the payload's size in
 * the other three. The payload follows. The descriptors travel with the frame's first byte.
 *
 * Nothing here blocks or knows of an event loop. The peer is not trusted: after any error the
 * stream is good only for frame_stream_close.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define FRAME_MAX_FDS 4
#define FRAME_MAX_SIZE (16 * MIB - 1)

/* Unsent frames may add up to this much before frame_queue refuses more. */
#define FRAME_MAX_BACKLOG (32 * MIB)

struct frame_fds {
    int fd[FRAME_MAX_FDS];
    size_t count;
};

struct frame_stream {
    int fd;
    size_t max_size; /* of a payload that we accept */

    /* Set this to get a frame without its descriptors, and no error, when we have no room for them.
     */
    bool may_lose_fds;

    struct buffer input;
    size_t delivered; /* the bytes of input that the last frame still uses */
    int arrived[2 * FRAME_MAX_FDS];
    size_t n_arrived;

    STAILQ_HEAD(, frame_output) output;
    size_t backlog;     /* bytes not yet sent */
    size_t backlog_fds; /* and descriptors */
};

/* Takes the socket. The stream must not be moved afterwards. */
void frame_stream_open(struct frame_stream *, int fd, size_t max_size);
void frame_stream_close(struct frame_stream *);

/*
 * Queues a frame and returns the place for its `size` bytes, to be filled before the next flush.
 * Takes the descriptors, if any, even when it fails. A failure here leaves the stream usable.
 */
uint8_t *frame_queue(struct frame_stream *, size_t size, struct frame_fds *, struct error *);

/* Sends what the socket will take. If `backlog` is not 0 afterwards, wait until it is writable. */
int frame_flush(struct frame_stream *, struct error *);

/*
 * Returns 1 with the next frame, 0 if the socket must become readable first, or -1. The end of the
 * stream is ERROR_UNAVAILABLE. Call it until it returns 0: it reads ahead. The payload is valid
 * until the next call; the descriptors are the caller's.
 */
int frame_receive(struct frame_stream *, struct slice *payload, struct frame_fds *, struct error *);

/* Closes the descriptors that have not been taken with take_fd. */
void frame_fds_close(struct frame_fds *);

#define cleanup_frame_fds CLEANUP(frame_fds_close)
