#include "base/text.h"
#include "egress/back.h"
#include "egress/http1_body.h"

static void
send_head(struct upstream *upstream, struct exchange *exchange)
{
    const struct dial *dial = &upstream->dial;
    struct arena *arena = &exchange->plan.arena;
    struct head head = exchange->plan.head;

    head.chunked = head.length == LENGTH_UNKNOWN &&
                   (exchange->has_body || exchange->upload.trailers.count > 0);
    if (!head.chunked && head.length == LENGTH_UNKNOWN && head.method[0] == 'P')
        head.length = 0; /* servers want one of POST, PUT and PATCH */

    if (dial->proxy_takes_requests) {
        head.target = arena_printf(
            arena, "http://%s%s",
            authority_format(arena, upstream->host, dial->connection.port, 80), head.target);
        if (dial->proxy->authorization != NULL)
            fields_add(&head.fields, arena, "Proxy-Authorization", dial->proxy->authorization);
    }

    http1_write_head(&upstream->dial.stream.output, &head);
    upstream->reader = (struct http1_reader){ 0 };
    upstream->chunking = head.chunked;
    upstream->upload_sent = false;
}

/* Returns like http1_read_head. */
static int
read_head(struct upstream *upstream, struct exchange *exchange, struct error *error)
{
    struct head head;

    /* The client has had its 100 from us, and hints are only hints. */
    for (;;) {
        int result = http1_read_head(&upstream->reader, HTTP1_RESPONSE,
                                     &upstream->dial.stream.input, &exchange->arena, &head, error);
        if (result <= 0)
            return result;
        if (head.status >= 200 || head.status == 101)
            break;
        if (exchange->arena.size > 8 * HEAD_MAX_SIZE)
            return error_set(error, ERROR_INVALID_ARGUMENT, "interim responses without end");
    }

    const char *wanted = exchange->plan.head.upgrade;
    if (head.status == 101 && (wanted == NULL || head.upgrade == NULL ||
                               strcasestr(wanted, head.upgrade) == NULL || !upstream->upload_sent))
        return error_set(error, ERROR_INVALID_ARGUMENT, "an upgrade that was not asked for");

    exchange->response = head;
    exchange_responded(exchange);
    if (head.status == 101) {
        upstream->reserved = true;
        upstream->stage = UPSTREAM_RAW;
    } else {
        http1_expect_body(&upstream->reader, &head, exchange->request.method, &exchange->download);
    }
    return 1;
}

static bool
read_response(struct upstream *upstream, struct exchange *exchange)
{
    struct stream *stream = &upstream->dial.stream;
    struct body *download = &exchange->download;
    size_t before = stream->input.size;
    struct error error;

    if (download->state != BODY_OPEN || download->data.size >= STREAM_WINDOW)
        return false;

    int result = exchange->response.status == 0 ? read_head(upstream, exchange, &error) : 1;
    if (upstream->stage == UPSTREAM_RAW)
        return true;
    if (result > 0)
        result =
            http1_read_body(&upstream->reader, &stream->input, &exchange->arena, download, &error);

    if (result < 0) {
        error_wrap(&error, "its response is malformed");
        upstream->used = false;
        upstream_fail(upstream, error.message);
        return true;
    }
    if (download->state != BODY_OPEN || !stream->ended)
        return stream->input.size != before;

    if (upstream->reader.step == HTTP1_UNTIL_CLOSE && !stream->cut)
        download->state = BODY_ENDED;
    else
        upstream_fail(upstream, stream->cut ? stream->failure
                                            : "it closed the connection before its answer's end");
    return true;
}

bool
back_http1_step(struct upstream *upstream)
{
    struct exchange *exchange = TAILQ_FIRST(&upstream->exchanges);
    struct stream *stream = &upstream->dial.stream;
    bool changed = false;

    /* What comes between responses would be taken for the next one's. */
    if (exchange == NULL || exchange->stage == EXCHANGE_QUEUED) {
        if (stream->input.size > 0 || stream->ended) {
            upstream_fail(upstream, "it closed the connection, or spoke out of turn");
            return true;
        }
        if (exchange == NULL || exchange_commit(exchange) < 0)
            return exchange != NULL;
        send_head(upstream, exchange);
        changed = true;
    }

    changed |=
        http1_send_body(stream, &exchange->upload, upstream->chunking, &upstream->upload_sent);
    changed |= read_response(upstream, exchange);

    if (exchange->upstream == upstream && exchange->download.state == BODY_ENDED) {
        upstream->used = true;
        upstream->retired = exchange->response.closes;
        upstream_leave(exchange);
        return true;
    }
    return changed;
}
