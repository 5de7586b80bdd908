#include "base/text.h"
#include "egress/back.h"
#include "egress/http2.h"

/* A distant server is only as fast as this much in each round trip. */
#define WINDOW (4 * MIB)

/* Not by nghttp2's user data: an exchange may leave before its stream exists. */
static struct exchange *
find(const struct upstream *upstream, int32_t id)
{
    struct exchange *exchange;

    TAILQ_FOREACH(exchange, &upstream->exchanges, of_upstream) {
        if (id != 0 && exchange->back.id == id)
            return exchange;
    }
    return NULL;
}

static int
field_came(UNUSED nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
           UNUSED size_t name_size, const uint8_t *value, UNUSED size_t value_size,
           UNUSED uint8_t flags, void *upstream)
{
    struct exchange *exchange = find(upstream, frame->hd.stream_id);

    /* Until a block is whole, it is not known to be the head. */
    if (exchange == NULL)
        return 0;
    return http2_add_field(exchange, &exchange->back, &exchange->download.trailers, name, value);
}

static void
take_head(struct exchange *exchange)
{
    struct head head = { .fields = exchange->download.trailers };
    struct error error;

    /* nghttp2 has seen to it that the status is three digits, and comes first. */
    exchange->download.trailers = (struct fields){ 0 };
    head.status = (unsigned)strtoul(head.fields.items[0].value, NULL, 10);
    head.reason = message_reason(head.status);
    head.fields.items++;
    head.fields.count--;
    head.fields.capacity--;
    if (head.status / 100 == 1)
        return;

    if (head.status < 100) {
        exchange_fail(exchange, RULING_SERVER_FAILED, "the response's status is below 100");
        return;
    }
    if (head_digest(&head, &error) < 0) {
        exchange_fail(exchange, RULING_SERVER_FAILED, "the response is malformed: %s",
                      error.message);
        return;
    }
    exchange->response = head;
    exchange_responded(exchange);
}

static int
frame_came(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct upstream *upstream = context;
    struct exchange *exchange = find(upstream, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_GOAWAY)
        upstream->retired = true;
    if (exchange == NULL || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;

    if (frame->hd.type == NGHTTP2_HEADERS && exchange->response.status == 0)
        take_head(exchange);
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) && exchange->download.state == BODY_OPEN) {
        fields_keep_trailers(&exchange->download.trailers);
        exchange->download.state = BODY_ENDED;
        upstream->used = true;
    }
    return 0;
}

static int
data_came(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
          size_t size, void *upstream)
{
    struct exchange *exchange = find(upstream, id);

    http2_take_data(session, exchange ? &exchange->back : NULL,
                    exchange ? &exchange->download : NULL, data, size);
    return 0;
}

static int
stream_closed(UNUSED nghttp2_session *session, int32_t id, uint32_t code, void *upstream)
{
    struct exchange *exchange = find(upstream, id);

    if (exchange == NULL)
        return 0;

    exchange->back.id = 0;
    if (exchange->download.state == BODY_ENDED)
        upstream_leave(exchange);
    else if (code != NGHTTP2_REFUSED_STREAM || !exchange_retry(exchange, true))
        exchange_fail(exchange, RULING_SERVER_FAILED, "the server broke off its answer: %s",
                      nghttp2_http2_strerror(code));
    return 0;
}

static ssize_t
give_data(nghttp2_session *session, int32_t id, uint8_t *room, size_t size, uint32_t *flags,
          UNUSED nghttp2_data_source *source, void *upstream)
{
    struct exchange *exchange = find(upstream, id);

    if (exchange == NULL)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return http2_give_data(session, &exchange->back, &exchange->upload, room, size, flags);
}

void
back_http2_open(struct upstream *upstream)
{
    upstream->http2 = http2_open(
        false, http2_callbacks(field_came, frame_came, data_came, stream_closed), upstream, WINDOW);
}

void
back_http2_close(struct upstream *upstream)
{
    nghttp2_session_del(take_pointer(&upstream->http2));
}

void
back_http2_cancel(struct upstream *upstream, const struct exchange *exchange)
{
    if (exchange->back.id != 0)
        (void)nghttp2_submit_rst_stream(upstream->http2, 0, exchange->back.id, NGHTTP2_CANCEL);
}

static void
submit(struct upstream *upstream, struct exchange *exchange)
{
    static const nghttp2_data_provider provider = { .read_callback = give_data };
    struct plan *plan = &exchange->plan;
    const struct field pseudo[] = {
        { ":method", plan->head.method },
        { ":scheme", plan->secure ? "https" : "http" },
        { ":authority", plan->head.authority },
        { ":path", plan->head.target },
    };
    size_t count;
    nghttp2_nv *list = http2_list(&plan->arena, pseudo, COUNT(pseudo), &plan->head, &count);

    /* Else the sandbox could guess at a secret by how well its own headers compress. */
    for (size_t i = 0; plan->has_secret && i < count; i++)
        list[i].flags |= NGHTTP2_NV_FLAG_NO_INDEX;

    bool has_more = exchange->has_body || exchange->upload.trailers.count > 0;
    int32_t id = nghttp2_submit_request(upstream->http2, NULL, list, count,
                                        has_more ? &provider : NULL, NULL);
    if (id > 0) {
        exchange->back.id = id;
        return;
    }

    upstream->retired = true;
    exchange_fail(exchange, RULING_SERVER_FAILED, "cannot send the request: %s",
                  nghttp2_strerror(id));
}

/* A server may say GOAWAY on every new connection, so leaving an unused one counts as a retry. */
static void
move_on(const struct upstream *upstream, struct exchange *exchange)
{
    if (!upstream->used && exchange->n_retries == EXCHANGE_MAX_RETRIES) {
        exchange_fail(exchange, RULING_SERVER_FAILED, "the server takes no requests");
        return;
    }

    exchange->n_retries += !upstream->used;
    upstream_leave(exchange);
}

bool
back_http2_step(struct upstream *upstream)
{
    struct stream *stream = &upstream->dial.stream;
    bool changed = http2_receive(upstream->http2, stream);
    struct exchange *exchange, *next;

    if (stream->ended || http2_is_over(upstream->http2)) {
        upstream_fail(upstream, stream->cut ? stream->failure
                                            : "it closed the connection before its answer's end");
        return true;
    }

    TAILQ_FOREACH_SAFE(exchange, &upstream->exchanges, of_upstream, next) {
        changed |= exchange->stage == EXCHANGE_QUEUED;
        if (exchange->stage != EXCHANGE_QUEUED)
            http2_tend(upstream->http2, &exchange->back, &exchange->download, false,
                       &exchange->upload);
        else if (upstream->retired)
            move_on(upstream, exchange);
        else if (exchange_commit(exchange) == 0)
            submit(upstream, exchange);
    }
    return http2_send(upstream->http2, stream) || changed;
}
