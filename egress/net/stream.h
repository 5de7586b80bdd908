/*
 * A socket with a queue of bytes each way, and perhaps TLS between them and the socket.
 *
 * Reading stops while `input` is full, and writers stop while stream_has_room is false: that is all
 * the back-pressure there is. Each turn of the loop reads a socket at most once, so no connection
 * starves another. Functions that return bool say whether they changed anything.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/buffer.h"
#include "egress/net/loop.h"

#define STREAM_WINDOW (256 * KIB)

struct stream {
    struct watch *watch; /* NULL until it is open */
    struct buffer input;
    struct buffer output;

    bool ended;      /* nothing follows what `input` holds */
    bool cut;        /* and that was by an error */
    bool unwritable; /* output is thrown away */
    bool finishing;  /* the peer is told of the end once the output is out */
    bool finished;
    bool resetting; /* by a reset, when the stream is closed */
    char failure[160];

    /* Set by the owner: whoever sent the socket could make it block, and splice would then wait. */
    bool is_foreign;

    SSL *tls;
    bool handshaking;
    struct buffer early;  /* read before TLS began */
    struct buffer sealed; /* encrypted, and not yet sent */
};

/* Takes the socket. The stream must be zeroed before, and is again after stream_close. */
void stream_open(struct stream *, struct task *, int fd);
void stream_close(struct stream *);

/* Takes the object and starts its handshake, with whatever is in the queues coming first. */
void stream_start_tls(struct stream *, SSL *);

bool stream_fill(struct stream *);
bool stream_flush(struct stream *);

/* Tells the loop what the stream waits for. A task calls it last. */
void stream_wait(struct stream *);

/* The same, for an owner that does not want to hear of input yet. */
void stream_wait_to_write(struct stream *);

/* Moves the first `size` bytes of a buffer to the output. */
void stream_send(struct stream *, struct buffer *, size_t size);

size_t stream_unsent(const struct stream *);
bool stream_has_room(const struct stream *);

/* Ends the output. Unless it is `whole`, a TLS peer can tell that something is missing. */
void stream_finish(struct stream *, bool whole);

/* Ends the output so that any peer can tell: stream_close will reset the connection. */
void stream_reset(struct stream *);
