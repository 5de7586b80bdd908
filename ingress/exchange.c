#include "ingress/exchange.h"

#include "base/table.h"
#include "base/text.h"
#include "egress/http1_body.h"
#include "egress/net/uplink.h"
#include "ingress/tls.h"

/* Interim responses are dropped, but take room. */
#define MAX_HEADS_SIZE (8 * HEAD_MAX_SIZE)

static struct table asked; /* by number */

struct exchange *
exchange_new(struct task *task, struct stream *client)
{
    struct exchange *exchange = xmalloc(sizeof(*exchange));

    *exchange = (struct exchange){ .task = task, .client = client };
    return exchange;
}

void
exchange_free(struct exchange *exchange)
{
    Ingress__Up message = INGRESS__UP__INIT;

    if (exchange == NULL)
        return;

    if (exchange->number != 0) {
        table_remove(&asked, table_key(exchange->number).text);
        message.request = exchange->number;
        message.body_case = INGRESS__UP__BODY_RELEASE;
        uplink_send(&message);
    }
    stream_close(&exchange->server);
    buffer_free(&exchange->request.body.data);
    buffer_free(&exchange->response.body.data);
    arena_free(&exchange->arena);
    free(exchange);
}

void
exchange_fail(struct exchange *exchange, unsigned status, const char *reason)
{
    const char *method = exchange->request.head.method;
    const char *text = arena_printf(&exchange->arena, "%s\n", reason);
    struct field fields[] = { { "Content-Type", "text/plain; charset=utf-8" },
                              { "X-Content-Type-Options", "nosniff" } };
    const struct head head = {
        .status = status,
        .reason = message_reason(status),
        .fields = { .items = fields, .count = COUNT(fields) },
        .length = (int64_t)strlen(text),
        .closes = true,
    };

    if (exchange->response.head.status != 0) {
        exchange->stage = EXCHANGE_BROKEN;
        return;
    }
    http1_write_head(&exchange->client->output, &head);
    if (method == NULL || !text_equal(method, "HEAD"))
        buffer_append_text(&exchange->client->output, text);
    exchange->stage = EXCHANGE_LAST;
}

static void
ask(struct exchange *exchange, const char *host)
{
    static uint64_t last_number;
    Ingress__Up message = INGRESS__UP__INIT;
    Ingress__Ask question = INGRESS__ASK__INIT;

    exchange->number = ++last_number;
    table_put(&asked, table_key(exchange->number).text, exchange);
    exchange->stage = EXCHANGE_ASKING;

    question.host = host;
    question.certificate = tls_caller_certificate(exchange->client->tls, &exchange->arena);
    message.request = exchange->number;
    message.body_case = INGRESS__UP__BODY_ASK;
    message.ask = &question;
    uplink_send(&message);
}

static bool
read_request_head(struct exchange *exchange)
{
    struct passage *request = &exchange->request;
    struct head *head = &request->head;
    char host[HOST_SIZE];
    struct error error;

    int result = http1_read_head(&request->reader, HTTP1_REQUEST, &exchange->client->input,
                                 &exchange->arena, head, &error);
    if (result == 0 && !exchange->client->ended)
        return false;

    if (result == 0) {
        exchange->stage = EXCHANGE_LAST;
    } else if (result < 0 || request_check(head, exchange->client->tls != NULL, host, &error) < 0) {
        exchange_fail(exchange, error.code == ERROR_PERMISSION_DENIED ? 403 : 400, error.message);
    } else {
        http1_expect_body(&request->reader, head, head->method, &request->body);
        if (head->upgrade != NULL && strcasecmp(head->upgrade, "websocket") != 0)
            head->upgrade = NULL;
        ask(exchange, host);
    }
    return true;
}

/* Finds the exchange that an answer is for, and has it run. */
static struct exchange *
wake(uint64_t number)
{
    struct exchange *exchange = table_get(&asked, table_key(number).text);

    if (exchange != NULL)
        task_wake(exchange->task);
    return exchange;
}

/*
 * Development servers answer only to the name that they listen under, and many refuse an Origin
 * that differs from it. request_check has done that check for them.
 */
static void
readdress(struct exchange *exchange, struct head *head, unsigned port)
{
    struct arena *arena = &exchange->arena;

    exchange->outside = (struct site){ exchange->client->tls != NULL, head->authority };
    exchange->inside = (struct site){ false, arena_printf(arena, "127.0.0.1:%u", port) };
    head->authority = exchange->inside.authority;
    fields_move_urls(&head->fields, "origin", exchange->outside, exchange->inside, arena);
    fields_move_urls(&head->fields, "referer", exchange->outside, exchange->inside, arena);
}

void
exchange_granted(uint64_t number, const Ingress__Grant *grant, int fd)
{
    cleanup_fd int socket = fd;
    struct exchange *exchange = wake(number);
    struct error error;

    if (exchange == NULL || exchange->stage != EXCHANGE_ASKING)
        return;

    struct head head = exchange->request.head;
    if (socket < 0) {
        exchange_fail(exchange, 503, "the gateway has too many open files");
        return;
    }
    if (request_strip(&head.fields, grant->passes_bearer, &exchange->arena, &error) < 0) {
        exchange_fail(exchange, 400, error.message);
        return;
    }
    if (head.expects_continue && !head.is_version_1_0)
        buffer_append_text(&exchange->client->output, "HTTP/1.1 100 Continue\r\n\r\n");

    readdress(exchange, &head, grant->port);
    head.closes = true;
    stream_open(&exchange->server, exchange->task, take_fd(&socket));
    exchange->server.is_foreign = true;
    http1_write_head(&exchange->server.output, &head);
    exchange->stage = EXCHANGE_RELAYING;
}

void
exchange_refused(uint64_t number, const Ingress__Refusal *refusal)
{
    struct exchange *exchange = wake(number);

    if (exchange == NULL || exchange->stage > EXCHANGE_UPGRADED)
        return;
    if (exchange->response.head.status != 0)
        exchange->stage = EXCHANGE_CUT;
    else
        exchange_fail(exchange, refusal->status, refusal->reason);
}

/* Reads no more of a body than can go on at once. Returns whether it read any, or -1. */
static int
read_body(struct exchange *exchange, struct passage *passage, struct stream *from,
          const struct stream *to, struct error *error)
{
    struct body *body = &passage->body;
    size_t before = from->input.size;

    if (body->state != BODY_OPEN || body->data.size > 0 || !stream_has_room(to))
        return 0;
    if (http1_read_body(&passage->reader, &from->input, &exchange->arena, body, error) < 0)
        return -1;
    if (from->input.size != before || body->state != BODY_OPEN || !from->ended)
        return from->input.size != before;

    if (passage->reader.step != HTTP1_UNTIL_CLOSE || from->cut)
        return error_set(error, ERROR_INVALID_ARGUMENT, "the body stops short");
    body->state = BODY_ENDED;
    return 1;
}

static bool
pass_request_body(struct exchange *exchange)
{
    struct passage *request = &exchange->request;
    struct stream *server = &exchange->server;
    struct error error;

    int result = read_body(exchange, request, exchange->client, server, &error);

    /* Only as they arrive: each time takes memory, and a response may go on for ever. */
    if (result > 0 && request_strip(&request->body.trailers, false, &exchange->arena, &error) < 0)
        result = -1;
    if (result < 0) {
        exchange_fail(exchange, 400, error.message);
        return true;
    }
    return http1_send_body(server, &request->body, request->head.chunked, &request->is_sent) ||
           result > 0;
}

/* Returns like http1_read_head. */
static int
read_response_head(struct exchange *exchange, struct head *head, struct error *error)
{
    do {
        if (exchange->arena.size > MAX_HEADS_SIZE)
            return error_set(error, ERROR_INVALID_ARGUMENT, "interim responses without end");

        int result = http1_read_head(&exchange->response.reader, HTTP1_RESPONSE,
                                     &exchange->server.input, &exchange->arena, head, error);
        if (result == 0 && exchange->server.ended)
            return error_set(error, ERROR_UNAVAILABLE, "it closed the connection");
        if (result <= 0)
            return result;
    } while (head->status < 200 && head->status != 101);

    if (head->status == 101 && (exchange->request.head.upgrade == NULL || head->upgrade == NULL ||
                                !exchange->request.is_sent))
        return error_set(error, ERROR_INVALID_ARGUMENT, "an upgrade that was not asked for");
    return 1;
}

static void
send_response_head(struct exchange *exchange, struct head head)
{
    const struct passage *request = &exchange->request;
    struct passage *response = &exchange->response;
    const char *method = request->head.method;
    bool open_ended = head.length == LENGTH_UNKNOWN && head_response_has_body(&head, method);

    http1_expect_body(&response->reader, &head, method, &response->body);
    head.is_version_1_0 = request->head.is_version_1_0;
    head.chunked = open_ended && !head.is_version_1_0;
    head.closes =
        request->head.closes || (open_ended && !head.chunked) || request->body.state != BODY_ENDED;
    head.takes_trailers = false;
    if (head.status == 101)
        exchange->stage = EXCHANGE_UPGRADED;
    else
        head.upgrade = NULL;

    /* A redirect that the server has built from Host would lead to the caller's own loopback. */
    fields_move_urls(&head.fields, "location", exchange->inside, exchange->outside,
                     &exchange->arena);
    response->head = head;
    http1_write_head(&exchange->client->output, &head);
}

static bool
pass_response(struct exchange *exchange)
{
    struct passage *response = &exchange->response;
    struct error error;
    struct head head;

    int result = response->head.status == 0
                     ? read_response_head(exchange, &head, &error)
                     : read_body(exchange, response, &exchange->server, exchange->client, &error);
    if (result < 0) {
        error_wrap(&error, "the service gave no HTTP response");
        exchange_fail(exchange, 502, error.message);
        return true;
    }
    if (response->head.status == 0) {
        if (result > 0)
            send_response_head(exchange, head);
        return result > 0;
    }

    bool sent = http1_send_body(exchange->client, &response->body, response->head.chunked,
                                &response->is_sent);
    if (response->is_sent)
        exchange->stage = response->head.closes ? EXCHANGE_LAST : EXCHANGE_DONE;
    return sent || result > 0;
}

bool
exchange_step(struct exchange *exchange)
{
    if (exchange->stage == EXCHANGE_READING)
        return read_request_head(exchange);
    if (exchange->stage != EXCHANGE_RELAYING)
        return false;

    bool changed = pass_request_body(exchange);
    changed |= stream_flush(&exchange->server);
    changed |= stream_fill(&exchange->server);
    return exchange->stage != EXCHANGE_RELAYING || pass_response(exchange) || changed;
}
