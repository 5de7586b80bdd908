/*
 * What travels on a bridge's wire. A new gateway meets old sandboxes, so only add to this.
 *
 * The gateway's side sends a greeting that names a random session, and the other side repeats it.
 * Records follow: a type (1 byte), the payload's size (3), a channel (8), the payload, and the
 * session again (8). Numbers are big-endian. A type that is not known is passed over.
 *
 * On a lasting wire a gateway may have died in the middle of a record, unnoticed. So the next one
 * sends zeros before its greeting, enough to complete any record and to spoil its session. Each
 * side discards all that comes before a greeting.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define RECORD_MAX_PAYLOAD (32 * KIB)

enum record_type {
    /* The end of a frame, and then four bytes that give the kind of each descriptor, or 0. */
    RECORD_FRAME = 1, /* its channel is the first descriptor's, and the others' count up by two */
    RECORD_PART,      /* of a frame that goes on */
    RECORD_GOODBYE,   /* the link has closed */

    RECORD_DATA,
    RECORD_CREDIT, /* so many more bytes of data may be sent (4 bytes) */
    RECORD_END,    /* no more data will be sent */
    RECORD_REFUSE, /* no more data will be taken */
    RECORD_RESET,  /* the connection broke */
};

struct record {
    enum record_type type;
    uint64_t channel;
    struct slice payload;
};

struct record_session {
    uint8_t bytes[8];
};

void record_pad(struct buffer *output);
void record_greet(struct buffer *output, const struct record_session *);

/* Consumes the input up to the end of the first greeting, or all that cannot be part of one. */
bool record_find_greeting(struct buffer *input, struct record_session *);

void record_put(struct buffer *output, const struct record_session *, const struct record *);

/* Room for the largest payload. record_commit makes a record of it, and reads only its size. */
uint8_t *record_reserve(struct buffer *output);
void record_commit(struct buffer *output, const struct record_session *, const struct record *);

/* Returns 1 and consumes a record, 0 if more must come, or -1. It lasts until the input grows. */
int record_take(struct buffer *input, const struct record_session *, struct record *,
                struct error *);
