/*
 * What a client sends on a WebSocket (RFC 6455), from one buffer to another, with no I/O. Reading
 * resumes at any byte.
 *
 * Pings, pongs and closes pass. For each message the caller chooses: its frames pass as they come,
 * or it is held until it is whole, and only what the caller then writes goes on. No extension is
 * understood, so a frame that uses one is refused.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define WEBSOCKET_MAX_HEADER_SIZE 14

enum websocket_opcode {
    WEBSOCKET_CONTINUATION = 0,
    WEBSOCKET_TEXT = 1,
    WEBSOCKET_BINARY = 2,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING = 9,
    WEBSOCKET_PONG = 10,
};

/* After the last two, the reader is good only for writing a close. */
enum websocket_event {
    WEBSOCKET_DRAINED, /* the input is empty */
    WEBSOCKET_BEGUN,   /* a message, of which nothing has gone on: set `limit` */
    WEBSOCKET_HELD,    /* `message` is whole, until the next call */
    WEBSOCKET_TOO_LARGE,
    WEBSOCKET_MALFORMED,
};

/* It starts zeroed, and its owner frees `message`. */
struct websocket_reader {
    enum websocket_opcode kind; /* of the latest message */
    bool in_message;
    size_t limit; /* of a message to hold; 0 lets it pass */
    struct buffer message;

    enum {
        WEBSOCKET_IN_HEADER,
        WEBSOCKET_AFTER_HEADER,
        WEBSOCKET_IN_PAYLOAD,
    } step;
    uint8_t header[WEBSOCKET_MAX_HEADER_SIZE];
    size_t header_size;
    uint8_t mask[4];
    uint64_t length;
    uint64_t done;
};

/* At every event but WEBSOCKET_DRAINED, the output ends between two frames. */
enum websocket_event websocket_read(struct websocket_reader *, struct buffer *input,
                                    struct buffer *output, struct error *);

/* One whole frame, under the client's latest mask. */
void websocket_write(const struct websocket_reader *, struct buffer *output, enum websocket_opcode,
                     struct slice payload);

/* `reason` is UTF-8, and is cut to fit. */
void websocket_write_close(const struct websocket_reader *, struct buffer *output, uint16_t code,
                           const char *reason);
