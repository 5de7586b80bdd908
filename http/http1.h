/*
 * HTTP/1.1 (RFC 9112) in and out of buffers, with no I/O. Reading resumes at any byte, and costs
 * the same however the bytes are cut.
 *
 * Nothing that frames a message passes through: what is written is made afresh from what was
 * understood, so the next reader cannot find a boundary that this one did not.
 */
#pragma once

#include "http/message.h"

enum http1_kind {
    HTTP1_REQUEST,
    HTTP1_RESPONSE,
};

/* One message's progress. It starts zeroed. */
struct http1_reader {
    enum {
        HTTP1_HEAD,
        HTTP1_COUNTED,
        HTTP1_UNTIL_CLOSE, /* whoever sees the connection end ends the body */
        HTTP1_CHUNK_SIZE,
        HTTP1_CHUNK_DATA,
        HTTP1_CHUNK_END,
        HTTP1_TRAILERS,
    } step;
    enum http1_kind kind;
    size_t scanned;
    uint64_t left;
    size_t waste; /* framing that no data has paid for */
};

/* Returns 1 and consumes the head, 0 if more must come, or -1. */
int http1_read_head(struct http1_reader *, enum http1_kind, struct buffer *input, struct arena *,
                    struct head *, struct error *);

/* Prepares for the body of that head. `method` is the request's. */
void http1_expect_body(struct http1_reader *, const struct head *, const char *method,
                       struct body *);

/* Moves all of the body that `input` has. Trailers go in the arena. */
int http1_read_body(struct http1_reader *, struct buffer *input, struct arena *, struct body *,
                    struct error *);

/* A response if it has a status, else a request. */
void http1_write_head(struct buffer *, const struct head *);

/* A chunk is its start, its bytes and its end. */
void http1_write_chunk_start(struct buffer *, size_t size);
void http1_write_chunk_end(struct buffer *);
void http1_write_last_chunk(struct buffer *, const struct fields *trailers);
