#include "egress/http2.h"

#include <string.h>

#define CONNECTION_WINDOW (16 * MIB)

nghttp2_session_callbacks *
http2_callbacks(nghttp2_on_header_callback field_came, nghttp2_on_frame_recv_callback frame_came,
                nghttp2_on_data_chunk_recv_callback data_came,
                nghttp2_on_stream_close_callback stream_closed)
{
    nghttp2_session_callbacks *callbacks = NULL;

    (void)nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(must_allocate(callbacks), field_came);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, frame_came);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, data_came);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, stream_closed);
    return callbacks;
}

nghttp2_session *
http2_open(bool as_server, nghttp2_session_callbacks *callbacks, void *context, uint32_t window)
{
    const nghttp2_settings_entry wishes[] = {
        { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_MAX_STREAMS },
        { NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window },
        { NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HEAD_MAX_SIZE },
        { NGHTTP2_SETTINGS_ENABLE_PUSH, 0 }, /* only a client says so */
    };
    nghttp2_session *session = NULL;
    nghttp2_option *options = NULL;

    (void)nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(must_allocate(options), 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 2 * HEAD_MAX_SIZE);
    if (as_server)
        (void)nghttp2_session_server_new2(&session, callbacks, context, options);
    else
        (void)nghttp2_session_client_new2(&session, callbacks, context, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);

    (void)nghttp2_submit_settings(must_allocate(session), 0, wishes, COUNT(wishes) - as_server);
    (void)nghttp2_session_set_local_window_size(session, 0, 0, CONNECTION_WINDOW);
    return session;
}

bool
http2_receive(nghttp2_session *session, struct stream *stream)
{
    if (stream->input.size == 0)
        return false;

    if (nghttp2_session_mem_recv(session, stream->input.data, stream->input.size) < 0)
        (void)nghttp2_session_terminate_session(session, NGHTTP2_PROTOCOL_ERROR);
    buffer_consume(&stream->input, stream->input.size);
    return true;
}

bool
http2_send(nghttp2_session *session, struct stream *stream)
{
    bool changed = false;

    while (stream_has_room(stream)) {
        const uint8_t *data;
        ssize_t size = nghttp2_session_mem_send(session, &data);

        if (size < 0)
            stream->ended = stream->cut = true;
        if (size <= 0)
            break;
        buffer_append(&stream->output, data, (size_t)size);
        changed = true;
    }
    return changed;
}

bool
http2_is_over(nghttp2_session *session)
{
    return !nghttp2_session_want_read(session) && !nghttp2_session_want_write(session);
}

int
http2_add_field(struct exchange *exchange, struct exchange_stream *stream, struct fields *fields,
                const uint8_t *name, const uint8_t *value)
{
    /* nghttp2 ends both with a NUL, and lets neither hold a NUL or a line break. */
    const char *name_text = (const char *)name, *value_text = (const char *)value;

    stream->fields_size += strlen(name_text) + strlen(value_text) + 32;
    if (stream->fields_size > HEAD_MAX_SIZE || !message_is_text(value_text, strlen(value_text)))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;

    fields_add(fields, &exchange->arena, arena_strdup(&exchange->arena, name_text),
               arena_strdup(&exchange->arena, value_text));
    return 0;
}

/* nghttp2 copies it, and puts the name in lower case. */
static nghttp2_nv
pair(const char *name, const char *value)
{
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0 };
}

nghttp2_nv *
http2_list(struct arena *arena, const struct field *pseudo, size_t n_pseudo,
           const struct head *head, size_t *count)
{
    nghttp2_nv *list = arena_alloc(arena, n_pseudo + head->fields.count + 2, sizeof(*list));
    size_t used = 0;

    for (size_t i = 0; i < n_pseudo; i++)
        list[used++] = pair(pseudo[i].name, pseudo[i].value);
    for (size_t i = 0; i < head->fields.count; i++)
        list[used++] = pair(head->fields.items[i].name, head->fields.items[i].value);

    if (head->length != LENGTH_UNKNOWN)
        list[used++] = pair("content-length", arena_printf(arena, "%jd", (intmax_t)head->length));
    if (head->takes_trailers && head->status == 0)
        list[used++] = pair("te", "trailers");

    *count = used;
    return list;
}

void
http2_take_data(nghttp2_session *session, struct exchange_stream *stream, struct body *body,
                const uint8_t *data, size_t size)
{
    /* Only streams hold their peers back, so that a stalled one stalls no other. */
    (void)nghttp2_session_consume_connection(session, size);
    if (body != NULL && body->state == BODY_OPEN) {
        buffer_append(&body->data, data, size);
        stream->owed += size;
    }
}

static int
send_trailers(nghttp2_session *session, int32_t id, const struct fields *trailers)
{
    cleanup_arena struct arena arena = { 0 };
    const struct head head = { .fields = *trailers, .length = LENGTH_UNKNOWN };
    size_t count;
    const nghttp2_nv *list = http2_list(&arena, NULL, 0, &head, &count);

    return nghttp2_submit_trailer(session, id, list, count);
}

ssize_t
http2_give_data(nghttp2_session *session, struct exchange_stream *stream, struct body *body,
                uint8_t *room, size_t size, uint32_t *flags)
{
    size = MIN(size, body->data.size);
    if (size > 0) {
        memcpy(room, body->data.data, size);
        buffer_consume(&body->data, size);
    } else if (body->state == BODY_BROKEN) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    } else if (body->state == BODY_OPEN) {
        stream->deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }

    if (body->state == BODY_ENDED && body->data.size == 0) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (body->trailers.count > 0 && send_trailers(session, stream->id, &body->trailers) == 0)
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
    return (ssize_t)size;
}

void
http2_tend(nghttp2_session *session, struct exchange_stream *stream, const struct body *incoming,
           bool gathering, const struct body *outgoing)
{
    size_t waiting = gathering ? 0 : incoming->data.size;

    if (stream->owed > waiting) {
        (void)nghttp2_session_consume_stream(session, stream->id, stream->owed - waiting);
        stream->owed = waiting;
    }
    if (stream->deferred && (outgoing->data.size > 0 || outgoing->state != BODY_OPEN)) {
        stream->deferred = false;
        (void)nghttp2_session_resume_data(session, stream->id);
    }
}
