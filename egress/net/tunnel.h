/* Bytes both ways between two streams, unread. Without TLS they never leave the kernel. */
#pragma once

#include "egress/net/stream.h"

struct tunnel {
    struct tunnel_half {
        struct stream *from;
        struct stream *to;
        int pipe[2];
        size_t piped;
    } halves[2];
};

void tunnel_open(struct tunnel *, struct stream *, struct stream *);

/* Does all of the streams' I/O, and says whether anything moved. Ends and resets pass on. */
bool tunnel_step(struct tunnel *);

/* In place of stream_wait. */
void tunnel_wait(struct tunnel *);

bool tunnel_is_done(const struct tunnel *);

/* Leaves the streams open. */
void tunnel_close(struct tunnel *);
