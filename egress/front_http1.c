#include "base/text.h"
#include "egress/front.h"
#include "egress/http1_body.h"

void
front_http1_answer_connect(struct client *client, const struct ruling *refusal)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer body = { 0 };
    struct head head = { .status = 200, .length = LENGTH_UNKNOWN };

    if (refusal != NULL) {
        ruling_explain(refusal, &client->subject, &body);
        head.status = ruling_status(refusal);
        head.length = (int64_t)body.size;
        head.closes = true;
        fields_add(&head.fields, &arena, "Content-Type", "application/json");
    }

    /* Most clients show no more of a refused CONNECT than its first line. */
    head.reason = message_reason(head.status);
    if (refusal != NULL)
        head.reason = arena_printf(&arena, "%s: %s", head.reason, refusal->reason);

    http1_write_head(&client->stream.output, &head);
    stream_send(&client->stream, &body, body.size);
}

static int
take_destination(struct client *client, const struct head *request, struct error *error)
{
    char host[HOST_SIZE];

    if (request->chunked || request->length > 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a CONNECT cannot have a body");
    if (host_parse_authority(request->target, strlen(request->target), 0, host,
                             &client->subject.connection.port, error) < 0)
        return -1;

    memcpy(client->host, host, sizeof(host));
    return 0;
}

static void
refuse_malformed(struct front_http1 *front, const struct error *error)
{
    front->closing = true;
    front->exchange->upload.state = BODY_BROKEN;
    exchange_fail(front->exchange, RULING_MALFORMED, "%s", error->message);
}

static enum front_result
read_head(struct front_http1 *front, struct client *client)
{
    struct exchange *exchange = front->exchange;
    struct head *request = &exchange->request;
    struct error error;

    int result = http1_read_head(&front->reader, HTTP1_REQUEST, &client->stream.input,
                                 &exchange->arena, request, &error);
    if (result == 0)
        return client->stream.ended ? FRONT_ENDED : FRONT_WAITING;

    if (result > 0 && text_equal(request->method, "CONNECT") &&
        client->subject.connection.port == 0) {
        result = take_destination(client, request, &error);
        if (result == 0) {
            exchange_free(exchange);
            *front = (struct front_http1){ 0 };
            return FRONT_CONNECT;
        }
    }
    if (result < 0) {
        refuse_malformed(front, &error);
        return FRONT_CHANGED;
    }

    http1_expect_body(&front->reader, request, request->method, &exchange->upload);
    exchange_begin(exchange);
    if (request->expects_continue && !request->is_version_1_0 && exchange->stage == EXCHANGE_HELD)
        buffer_append_text(&client->stream.output, "HTTP/1.1 100 Continue\r\n\r\n");
    return FRONT_CHANGED;
}

static bool
read_body(struct front_http1 *front, struct stream *stream)
{
    struct exchange *exchange = front->exchange;
    struct body *upload = &exchange->upload;
    size_t before = stream->input.size;
    struct error error;

    if (upload->state != BODY_OPEN ||
        (upload->data.size >= STREAM_WINDOW && !exchange_is_gathering(exchange)))
        return false;

    int result = http1_read_body(&front->reader, &stream->input, &exchange->arena, upload, &error);
    if (result == 0 && upload->state == BODY_OPEN && stream->ended)
        result = error_set(&error, ERROR_INVALID_ARGUMENT, "the request's body stops short");
    if (result < 0)
        refuse_malformed(front, &error);
    return result < 0 || stream->input.size != before;
}

static void
send_head(struct front_http1 *front, struct client *client)
{
    struct exchange *exchange = front->exchange;
    const struct head *request = &exchange->request;
    struct head head = exchange->response;

    bool open_ended = head.length == LENGTH_UNKNOWN && request->method != NULL &&
                      head_response_has_body(&head, request->method);
    front->chunking = open_ended && !request->is_version_1_0;
    front->closing |= request->closes || (open_ended && !front->chunking) ||
                      exchange->upload.state != BODY_ENDED || ruling_refuses(&client->refusal);

    head.chunked = front->chunking;
    head.closes = front->closing;
    head.is_version_1_0 = request->is_version_1_0;
    head.takes_trailers = false;
    if (head.status != 101)
        head.upgrade = NULL;

    http1_write_head(&client->stream.output, &head);
    exchange->answered = true;
}

static enum front_result
send_response(struct front_http1 *front, struct client *client)
{
    struct exchange *exchange = front->exchange;
    struct body *download = &exchange->download;
    bool changed = !exchange->answered;

    if (!exchange->answered)
        send_head(front, client);
    if (download->state == BODY_BROKEN && download->data.size == 0)
        return FRONT_BROKEN;
    if (exchange->response.status == 101)
        return FRONT_UPGRADED;

    changed |= http1_send_body(&client->stream, download, front->chunking, &front->download_sent);
    if (!front->download_sent)
        return changed ? FRONT_CHANGED : FRONT_WAITING;
    if (front->closing)
        return FRONT_ENDED;

    exchange_free(exchange);
    *front = (struct front_http1){ 0 };
    return FRONT_CHANGED;
}

enum front_result
front_http1_step(struct front_http1 *front, struct client *client)
{
    struct stream *stream = &client->stream;
    enum front_result result = FRONT_WAITING;

    if (front->exchange == NULL) {
        if (stream->input.size == 0)
            return stream->ended ? FRONT_ENDED : FRONT_WAITING;
        if (!stream_has_room(stream))
            return FRONT_WAITING;
        front->exchange = exchange_new(client);
    }

    if (front->exchange->stage == EXCHANGE_READING) {
        result = read_head(front, client);
        if (result != FRONT_CHANGED)
            return result;
    }

    if (read_body(front, stream))
        result = FRONT_CHANGED;
    if (front->exchange->response.status == 0)
        return result;

    enum front_result sending = send_response(front, client);
    return sending == FRONT_WAITING ? result : sending;
}
