/* Bytes both ways between two streams, unread. Without TLS they never leave the kernel. */
#pragma once

#include "egress/net/stream.h"

/* Consumes all of the input, and appends what is to go on in its place. */
typedef void tunnel_filter(void *context, struct buffer *input, struct buffer *output);

struct tunnel {
    struct tunnel_half {
        struct stream *from;
        struct stream *to;
        int pipe[2];
        size_t piped;
        tunnel_filter *filter;
        void *context;
    } halves[2];
};

void tunnel_open(struct tunnel *, struct stream *, struct stream *);

/* From now on, what the first stream sends is read after all. */
void tunnel_set_filter(struct tunnel *, tunnel_filter *, void *context);

/* Does all of the streams' I/O, and says whether anything moved. Ends and resets pass on. */
bool tunnel_step(struct tunnel *);

/* In place of stream_wait. */
void tunnel_wait(struct tunnel *);

bool tunnel_is_done(const struct tunnel *);

/* Leaves the streams open. */
void tunnel_close(struct tunnel *);
