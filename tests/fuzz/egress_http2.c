/* Libraries: egress */

/*
 * A sandbox and a server that both speak HTTP/2, through buffers: nothing here dials. By its first
 * byte, each line is a field for the next block, or a frame from one of the two.
 */
#include <assert.h>
#include <nghttp2/nghttp2.h>

#include "base/text.h"
#include "egress/back.h"
#include "egress/front.h"
#include "egress/gateway.h"
#include "egress/rules/settings.h"

#define HOST "a.example.com"
#define POLICY                                                         \
    "{version: 1, network_policies: {a: {binaries: [{path: /bin/a}], " \
    "endpoints: [{host: " HOST ", port: 80}]}}}"

/* The bits of a frame's byte. The lowest two pick its type. */
enum {
    FROM_SERVER = 4,
    ENDS_STREAM = 8,
    SECOND_STREAM = 16,
    BARE = 32,    /* a block gets no pseudo-fields from us */
    DELAYED = 64, /* it is read together with the next */
    IS_FRAME = 128,
};

/* The rest of the line is added to the value, or is NAME=VALUE. */
static const struct field openings[] = {
    { NULL, "" },         { ":authority", HOST }, { ":method", "" },
    { ":path", "" },      { ":scheme", "http" },  { ":status", "" },
    { ":status", "10" },  { "connection", "" },   { "content-length", "" },
    { "cookie", "" },     { "host", HOST },       { "expect", "100-continue" },
    { "te", "trailers" }, { "x-a", "" },          { "transfer-encoding", "chunked" },
};

/* Stands in for egress/gateway.c, which needs a socket. */
void
gateway_report(UNUSED const struct subject *subject, const struct ruling *ruling)
{
    assert(message_is_text(ruling->reason, strlen(ruling->reason)));
}

static void
configure(void)
{
    cleanup_arena struct arena arena = { 0 };
    const struct slice text = { (const uint8_t *)POLICY, strlen(POLICY) };
    Egress__Configure source = EGRESS__CONFIGURE__INIT;
    struct error error;

    source.policy = policy_parse(&arena, "policy", text, NULL, &error);
    assert(source.policy != NULL && settings_replace(&source, &error) == 0);
}

/* As a literal of HPACK, cut so that each length takes one byte. */
static void
put_field(struct buffer *block, const char *name, const char *value)
{
    buffer_append(block, "", 1);
    buffer_printf(block, "%c%.126s", (int)strnlen(name, 126), name);
    buffer_printf(block, "%c%.126s", (int)strnlen(value, 126), value);
}

static void
put_frame(struct buffer *input, uint8_t type, uint8_t flags, uint8_t id, struct buffer *payload)
{
    size_t size = MIN(payload->size, UINT16_MAX);
    const uint8_t header[] = { 0, (uint8_t)(size >> 8), (uint8_t)size, type, flags, 0, 0, 0, id };

    buffer_append(input, header, sizeof(header));
    buffer_move(input, payload, size);
}

static void
send_frame(struct buffer *input, uint8_t how, const char *text, struct buffer *block)
{
    static const uint8_t types[] = { NGHTTP2_HEADERS, NGHTTP2_DATA, NGHTTP2_RST_STREAM,
                                     NGHTTP2_GOAWAY };
    cleanup_buffer struct buffer payload = { 0 };
    cleanup_free char *path = xasprintf("/%s", text);
    uint8_t type = types[how % COUNT(types)], id = how & SECOND_STREAM ? 3 : 1;
    uint8_t flags = NGHTTP2_FLAG_END_HEADERS | (how & ENDS_STREAM ? NGHTTP2_FLAG_END_STREAM : 0);

    if (type == NGHTTP2_DATA) {
        buffer_append_text(&payload, text);
    } else if (type != NGHTTP2_HEADERS) {
        buffer_append(&payload, (uint8_t[8]){ [3] = text[0] & 7 }, type == NGHTTP2_GOAWAY ? 8 : 4);
    } else if ((how & (BARE | FROM_SERVER)) == FROM_SERVER) {
        put_field(&payload, ":status", "200");
    } else if (!(how & BARE)) {
        put_field(&payload, ":method", "GET");
        put_field(&payload, ":scheme", "http");
        put_field(&payload, ":authority", HOST);
        put_field(&payload, ":path", path);
    }

    if (type == NGHTTP2_HEADERS)
        buffer_move(&payload, block, block->size);
    put_frame(input, type, flags, type == NGHTTP2_GOAWAY ? 0 : id, &payload);
}

/* Written as HTTP/1.1, each is one line, and says nothing of where the message ends or goes. */
static void
check_fields(const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const char *name = fields->items[i].name, *value = fields->items[i].value;

        assert(!text_empty(name) && message_token_length(name, strlen(name)) == strlen(name));
        assert(message_is_text(value, strlen(value)));
        assert(strcasecmp(name, "content-length") != 0 && strcasecmp(name, "host") != 0 &&
               strcasecmp(name, "transfer-encoding") != 0 && strcasecmp(name, "connection") != 0);
    }
}

/* A server of HTTP/1.1 would read the request that was judged, and no other. */
static void
check_request(const struct head *sent)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer text = { 0 };
    struct http1_reader reader = { 0 };
    struct error error;
    struct head head;

    check_fields(&sent->fields);
    if (sent->fields.count > HEAD_MAX_FIELDS / 2)
        return;

    http1_write_head(&text, sent);
    assert(http1_read_head(&reader, HTTP1_REQUEST, &text, &arena, &head, &error) == 1);
    assert(text.size == 0 && head.length == sent->length);
    assert(text_equal(head.method, sent->method) && text_equal(head.target, sent->target));
    assert(strcasestr(head.authority, HOST) != NULL && head.fields.count == sent->fields.count);
}

/* Returns whether the sandbox's connection goes on. */
static bool
step(nghttp2_session *session, struct client *client)
{
    enum front_result result = front_http2_step(session, client);
    struct exchange *exchange;
    struct upstream *upstream;

    TAILQ_FOREACH(exchange, &client->exchanges, of_client) {
        if (exchange->stage == EXCHANGE_HELD)
            check_request(&exchange->plan.head);
        (void)exchange_step(exchange);
    }

    TAILQ_FOREACH(upstream, &client->upstreams, of_client) {
        if (upstream->stage == UPSTREAM_DIALLING) {
            upstream->stage = UPSTREAM_HTTP2;
            back_http2_open(upstream);
            put_frame(&upstream->dial.stream.input, NGHTTP2_SETTINGS, 0, 0, &(struct buffer){ 0 });
        }
        if (upstream->stage == UPSTREAM_HTTP2)
            (void)back_http2_step(upstream);
    }

    TAILQ_FOREACH(exchange, &client->exchanges, of_client) {
        check_fields(&exchange->response.fields);
        if (exchange->upload.state == BODY_ENDED)
            check_fields(&exchange->upload.trailers);
        if (exchange->download.state == BODY_ENDED) {
            assert(exchange->response.status >= 200);
            check_fields(&exchange->download.trailers);
        }
    }
    return result != FRONT_ENDED;
}

static void
converse(nghttp2_session *session, struct client *client, char *rest, struct arena *arena)
{
    cleanup_buffer struct buffer block = { 0 };

    for (char *line; !text_empty(line = strsep(&rest, "\n"));) {
        struct upstream *server = TAILQ_FIRST(&client->upstreams);
        uint8_t how = (uint8_t)*line++;

        if (!(how & IS_FRAME)) {
            struct field field = openings[how % COUNT(openings)];
            const char *name = field.name != NULL ? field.name : strsep(&line, "=");

            put_field(&block, name, arena_printf(arena, "%s%s", field.value, line ? line : ""));
        } else if (!(how & FROM_SERVER) || server != NULL) {
            struct stream *stream = how & FROM_SERVER ? &server->dial.stream : &client->stream;

            send_frame(&stream->input, how, line, &block);
            if (!(how & DELAYED) && !step(session, client))
                return;
        }
    }
    (void)step(session, client);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct client client = {
        .subject.connection = { .host = HOST, .port = 80, .binary = "/bin/a" },
        .host = HOST,
        .speaks_http2 = true,
    };

    if (settings.source == NULL)
        configure();
    TAILQ_INIT(&client.exchanges);
    TAILQ_INIT(&client.upstreams);

    nghttp2_session *session = front_http2_open(&client);
    buffer_append_text(&client.stream.input, NGHTTP2_CLIENT_MAGIC);
    put_frame(&client.stream.input, NGHTTP2_SETTINGS, 0, 0, &(struct buffer){ 0 });
    converse(session, &client, arena_copy(&arena, data, size), &arena);

    front_http2_close(session);
    while (!TAILQ_EMPTY(&client.exchanges))
        exchange_free(TAILQ_FIRST(&client.exchanges));
    while (!TAILQ_EMPTY(&client.upstreams))
        upstream_free(TAILQ_FIRST(&client.upstreams));
    stream_close(&client.stream);
    return 0;
}
