/* What the two sides of HTTP/1.1 share. */
#pragma once

#include "egress/net/stream.h"
#include "http/http1.h"

/*
 * Sends as much of a body as the stream has room for, and returns whether that was anything.
 * `*sent` becomes true, and must then stay so, once the end has gone too.
 */
static inline bool
http1_send_body(struct stream *stream, struct body *body, bool chunked, bool *sent)
{
    size_t size = MIN(body->data.size, STREAM_WINDOW);

    if (*sent || !stream_has_room(stream))
        return false;

    if (size > 0) {
        if (chunked)
            http1_write_chunk_start(&stream->output, size);
        stream_send(stream, &body->data, size);
        if (chunked)
            http1_write_chunk_end(&stream->output);
    }

    *sent = body->state == BODY_ENDED && body->data.size == 0;
    if (*sent && chunked)
        http1_write_last_chunk(&stream->output, &body->trailers);
    return size > 0 || *sent;
}
