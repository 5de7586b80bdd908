#include "base/text.h"
#include "egress/front.h"
#include "egress/http2.h"

static int
stream_began(nghttp2_session *session, const nghttp2_frame *frame, void *client)
{
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        struct exchange *exchange = exchange_new(client);

        exchange->front.id = frame->hd.stream_id;
        (void)nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, exchange);
    }
    return 0;
}

static int
field_came(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
           UNUSED size_t name_size, const uint8_t *value, UNUSED size_t value_size,
           UNUSED uint8_t flags, UNUSED void *client)
{
    struct exchange *exchange = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (exchange == NULL)
        return 0;

    struct fields *fields = frame->headers.cat == NGHTTP2_HCAT_REQUEST ? &exchange->request.fields
                                                                       : &exchange->upload.trailers;
    return http2_add_field(exchange, &exchange->front, fields, name, value);
}

/* Takes the pseudo-fields out, and joins the cookies, which HTTP/1.1 has on one line. */
static const char *
sort_fields(struct exchange *exchange)
{
    cleanup_buffer struct buffer cookies = { 0 };
    struct fields *fields = &exchange->request.fields;
    const char *authority = fields_get(fields, ":authority"), *path = fields_get(fields, ":path");
    size_t kept = 0;

    exchange->request.method = fields_get(fields, ":method");
    exchange->request.target = path != NULL ? path : "";

    for (size_t i = 0; i < fields->count; i++) {
        struct field field = fields->items[i];

        if (text_equal(field.name, "cookie"))
            buffer_printf(&cookies, "%s%s", cookies.size > 0 ? "; " : "", field.value);
        else if (field.name[0] != ':')
            fields->items[kept++] = field;
    }

    fields->count = kept;
    if (cookies.size > 0)
        fields_add(fields, &exchange->arena, "cookie",
                   arena_strdup(&exchange->arena, buffer_text(&cookies)));
    return authority;
}

static void
begin(struct exchange *exchange)
{
    struct head *request = &exchange->request;
    const char *authority = sort_fields(exchange);
    size_t length = strlen(request->method);
    struct error error;

    if (length > METHOD_MAX_LENGTH || message_token_length(request->method, length) != length) {
        exchange_fail(exchange, RULING_MALFORMED, "the request's method is malformed");
    } else if (head_digest(request, &error) < 0) {
        exchange_fail(exchange, RULING_MALFORMED, "%s", error.message);
    } else if (authority && request->authority && strcasecmp(authority, request->authority) != 0) {
        exchange_fail(exchange, RULING_DENIED, "the request's Host and :authority differ");
    } else {
        if (authority != NULL)
            request->authority = authority;
        exchange_begin(exchange);
    }
}

static int
frame_came(nghttp2_session *session, const nghttp2_frame *frame, UNUSED void *client)
{
    struct exchange *exchange = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    const nghttp2_nv go_on = { (uint8_t *)":status", (uint8_t *)"100", 7, 3, 0 };

    if (exchange == NULL || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;

    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        fields_keep_trailers(&exchange->upload.trailers);
        exchange->upload.state = BODY_ENDED;

        /* If this closes the stream, curl 7.88 notices only when something more arrives. */
        if (nghttp2_session_get_stream_local_close(session, exchange->front.id) == 1)
            (void)nghttp2_submit_ping(session, 0, NULL);
    }
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        begin(exchange);
        if (exchange->request.expects_continue && exchange->stage == EXCHANGE_HELD)
            (void)nghttp2_submit_headers(session, 0, exchange->front.id, NULL, &go_on, 1, NULL);
    }
    return 0;
}

static int
data_came(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
          size_t size, UNUSED void *client)
{
    struct exchange *exchange = nghttp2_session_get_stream_user_data(session, id);

    http2_take_data(session, exchange ? &exchange->front : NULL,
                    exchange ? &exchange->upload : NULL, data, size);
    return 0;
}

static int
stream_closed(nghttp2_session *session, int32_t id, UNUSED uint32_t code, UNUSED void *client)
{
    exchange_free(nghttp2_session_get_stream_user_data(session, id));
    return 0;
}

static ssize_t
give_data(nghttp2_session *session, UNUSED int32_t id, uint8_t *room, size_t size, uint32_t *flags,
          nghttp2_data_source *source, UNUSED void *client)
{
    struct exchange *exchange = source->ptr;

    return http2_give_data(session, &exchange->front, &exchange->download, room, size, flags);
}

nghttp2_session *
front_http2_open(struct client *client)
{
    nghttp2_session_callbacks *callbacks =
        http2_callbacks(field_came, frame_came, data_came, stream_closed);

    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, stream_began);
    return http2_open(true, callbacks, client, STREAM_WINDOW);
}

void
front_http2_close(nghttp2_session *session)
{
    nghttp2_session_del(session);
}

static void
answer(nghttp2_session *session, struct exchange *exchange)
{
    const struct body *download = &exchange->download;
    const nghttp2_data_provider provider = { .source.ptr = exchange, .read_callback = give_data };
    const struct field status = {
        ":status",
        arena_printf(&exchange->arena, "%u", exchange->response.status),
    };
    struct head head = exchange->response;
    size_t count;

    /* curl 7.88 stops reading at the length, and then never learns that it may send more. */
    if (exchange->upload.state == BODY_OPEN)
        head.length = LENGTH_UNKNOWN;
    const nghttp2_nv *list = http2_list(&exchange->arena, &status, 1, &head, &count);

    /* gRPC tells an error from an answer by whether the head ends the stream. */
    bool empty =
        download->state == BODY_ENDED && download->data.size == 0 && download->trailers.count == 0;
    if (nghttp2_submit_response(session, exchange->front.id, list, count, empty ? NULL : &provider))
        (void)nghttp2_submit_rst_stream(session, 0, exchange->front.id, NGHTTP2_INTERNAL_ERROR);
    exchange->answered = true;
}

enum front_result
front_http2_step(nghttp2_session *session, struct client *client)
{
    bool changed = http2_receive(session, &client->stream);
    struct exchange *exchange;

    TAILQ_FOREACH(exchange, &client->exchanges, of_client) {
        if (!exchange->answered && exchange->response.status != 0)
            answer(session, exchange);
        http2_tend(session, &exchange->front, &exchange->upload, exchange_is_gathering(exchange),
                   &exchange->download);
    }

    changed |= http2_send(session, &client->stream);
    if (http2_is_over(session) || client->stream.ended)
        return FRONT_ENDED;
    return changed ? FRONT_CHANGED : FRONT_WAITING;
}
