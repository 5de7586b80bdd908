/* What the two sides of HTTP/2 share, over nghttp2. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "egress/exchange.h"

#define HTTP2_MAX_STREAMS 100

nghttp2_session_callbacks *http2_callbacks(nghttp2_on_header_callback field_came,
                                           nghttp2_on_frame_recv_callback frame_came,
                                           nghttp2_on_data_chunk_recv_callback data_came,
                                           nghttp2_on_stream_close_callback stream_closed);

/* Takes the callbacks. `window` is how much of one body may wait here. */
nghttp2_session *http2_open(bool as_server, nghttp2_session_callbacks *, void *context,
                            uint32_t window);

/* Each says whether it moved anything. A session that fails wants no more I/O. */
bool http2_receive(nghttp2_session *, struct stream *);
bool http2_send(nghttp2_session *, struct stream *);
bool http2_is_over(nghttp2_session *);

/* Copies a field. Returns nghttp2's code for resetting the stream if there are too many. */
int http2_add_field(struct exchange *, struct exchange_stream *, struct fields *,
                    const uint8_t *name, const uint8_t *value);

/* The pseudo-fields and then the head's own, in the arena. */
nghttp2_nv *http2_list(struct arena *, const struct field *pseudo, size_t n_pseudo,
                       const struct head *, size_t *count);

/* Takes data for a body, or drops it if that is NULL. */
void http2_take_data(nghttp2_session *, struct exchange_stream *, struct body *,
                     const uint8_t *data, size_t size);

/* As a data provider's callback. */
ssize_t http2_give_data(nghttp2_session *, struct exchange_stream *, struct body *, uint8_t *room,
                        size_t size, uint32_t *flags);

/*
 * Lets the peer send as much again as has left `incoming`, or all with `gathering`, and resumes
 * `outgoing` if there is news of it.
 */
void http2_tend(nghttp2_session *, struct exchange_stream *, const struct body *incoming,
                bool gathering, const struct body *outgoing);
