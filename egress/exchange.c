#include "egress/exchange.h"

#include "base/text.h"
#include "egress/gateway.h"
#include "egress/rules/inference.h"
#include "egress/rules/secrets.h"
#include "egress/rules/settings.h"
#include "egress/upstream.h"

#define MAX_EXCHANGES 2048

/* A chunked body waits this long for its end, so that a server sees nothing of a bad one. */
#define HOLD_MS 1000
#define HOLD_SIZE (64 * KIB)

static size_t n_exchanges;

struct exchange *
exchange_new(struct client *client)
{
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));

    exchange->client = client;
    exchange->subject = client->subject;
    TAILQ_INSERT_TAIL(&client->exchanges, exchange, of_client);
    n_exchanges++;
    return exchange;
}

void
exchange_free(struct exchange *exchange)
{
    if (exchange == NULL)
        return;

    upstream_leave(exchange);
    TAILQ_REMOVE(&exchange->client->exchanges, exchange, of_client);
    n_exchanges--;

    buffer_free(&exchange->upload.data);
    buffer_free(&exchange->whole_body);
    buffer_free(&exchange->download.data);
    arena_free(&exchange->plan.arena);
    arena_free(&exchange->arena);
    free(exchange);
}

static bool
is_event_stream(const struct head *response)
{
    const char *type = fields_get(&response->fields, "content-type");

    return type != NULL && strcasestr(type, "text/event-stream") == type &&
           response->length == LENGTH_UNKNOWN &&
           fields_get(&response->fields, "content-encoding") == NULL;
}

static void
answer_with(struct exchange *exchange, const struct ruling *ruling)
{
    struct body *download = &exchange->download;

    upstream_leave(exchange);
    exchange->stage = EXCHANGE_REFUSED;

    if (exchange->response.status != 0) {
        if (download->state != BODY_OPEN && exchange->response.status != 101)
            return;
        if (text_equal(exchange->url.host, INFERENCE_HOST) && is_event_stream(&exchange->response))
            inference_write_error_event(&download->data, ruling);
        download->state = BODY_BROKEN;
        return;
    }

    ruling_explain(ruling, &exchange->subject, &download->data);
    download->trailers.count = 0; /* of a head that never became whole */
    download->state = BODY_ENDED;
    exchange->response = (struct head){
        .status = ruling_status(ruling),
        .reason = message_reason(ruling_status(ruling)),
        .length = (int64_t)download->data.size,
    };
    fields_add(&exchange->response.fields, &exchange->arena, "Content-Type", "application/json");
    if (exchange->request.method != NULL && text_equal(exchange->request.method, "HEAD"))
        buffer_free(&download->data);
}

void
exchange_refuse(struct exchange *exchange, const struct ruling *ruling)
{
    if (exchange->stage == EXCHANGE_REFUSED)
        return;

    gateway_report(&exchange->subject, ruling);
    answer_with(exchange, ruling);
}

void
exchange_fail(struct exchange *exchange, enum ruling_kind kind, const char *format, ...)
{
    struct ruling ruling;
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *reason = xvasprintf(format, arguments);
    va_end(arguments);

    ruling_set(&ruling, kind, "%s", reason);
    exchange_refuse(exchange, &ruling);
}

/* Works out the URL, from the target and from where the client is connected to. */
static int
locate(struct exchange *exchange, struct ruling *ruling)
{
    const struct client *client = exchange->client;
    const char *target = exchange->request.target;
    uint16_t port = client->subject.connection.port;
    struct url *url = &exchange->url;
    struct error error;

    if (text_equal(exchange->request.method, "CONNECT"))
        return ruling_set(ruling, RULING_DENIED, "a CONNECT cannot pass where requests are read");
    if (*target == '/' && port == 0)
        return ruling_set(ruling, RULING_MALFORMED,
                          "this is the sandbox's proxy: send a CONNECT, or a whole URL");

    int result = *target == '/'
                     ? target_parse(&exchange->arena, target, strlen(target), &url->target, &error)
                     : url_parse(&exchange->arena, target, strlen(target), url, &error);
    if (result < 0)
        return ruling_set(ruling, RULING_MALFORMED, "%s", error.message);
    exchange->subject.path = url->target.path;

    if (port != 0) {
        if (*target != '/' && (!text_equal(url->host, client->host) || url->port != port))
            return ruling_set(ruling, RULING_DENIED,
                              "the request names %s port %u, but the connection is to %s port %u",
                              url->host, url->port, client->host, port);
        memcpy(url->host, client->host, sizeof(url->host));
        url->port = port;
        url->secure = client->stream.tls != NULL;
    }

    exchange->subject.connection.host = url->host;
    exchange->subject.connection.port = url->port;
    return 0;
}

static bool
awaits_body(const struct exchange *exchange)
{
    return exchange->plan.body_limit > 0 && !exchange->has_whole_body;
}

static int
check_size(const struct exchange *exchange, struct ruling *ruling)
{
    const struct plan *plan = &exchange->plan;

    if (exchange->upload.data.size <= plan->body_limit &&
        exchange->request.length <= (int64_t)plan->body_limit)
        return 0;
    return ruling_set(ruling, RULING_TOO_LARGE, POLICY_TOO_LARGE "; %s", plan->body_limit,
                      plan->limit_advice);
}

static int
judge(struct exchange *exchange, struct ruling *ruling)
{
    struct slice body = { exchange->whole_body.data, exchange->whole_body.size };

    return judge_request(&exchange->subject.connection, &exchange->url, &exchange->request,
                         exchange->has_whole_body ? &body : NULL, &exchange->plan, ruling);
}

void
exchange_begin(struct exchange *exchange)
{
    struct ruling ruling;

    exchange->subject = exchange->client->subject;
    exchange->subject.method = exchange->request.method;
    int result = locate(exchange, &ruling);

    if (ruling_refuses(&exchange->client->refusal)) {
        answer_with(exchange, &exchange->client->refusal);
    } else if (n_exchanges > MAX_EXCHANGES) {
        exchange_fail(exchange, RULING_BUSY, "the sandbox has more than %d requests open",
                      MAX_EXCHANGES);
    } else if (result < 0 || judge(exchange, &ruling) < 0 ||
               (awaits_body(exchange) && check_size(exchange, &ruling) < 0)) {
        exchange_refuse(exchange, &ruling);
    } else {
        exchange->is_logged = !awaits_body(exchange);
        if (exchange->is_logged)
            gateway_report(&exchange->subject, &ruling);
        exchange->stage = EXCHANGE_HELD;
        exchange->deadline_ms = loop_now() + HOLD_MS;
    }
}

void
exchange_review(struct exchange *exchange)
{
    struct ruling ruling;

    if (exchange->stage == EXCHANGE_READING || exchange->stage == EXCHANGE_REFUSED)
        return;

    /* There is no body to miss. */
    if (exchange->stage == EXCHANGE_SENT && !exchange->has_body)
        exchange->has_whole_body = true;

    if (judge(exchange, &ruling) < 0) {
        exchange_refuse(exchange, &ruling);
    } else if (exchange->response.status == 101 && exchange->plan.head.upgrade == NULL) {
        exchange_fail(exchange, RULING_DENIED,
                      "requests now have rules, under which the only upgrade is to WebSocket");
    } else if (exchange->stage == EXCHANGE_SENT && exchange->plan.judges_body &&
               awaits_body(exchange)) {
        exchange_fail(exchange, RULING_DENIED, "bodies now have rules, and this one went unread");
    } else if (exchange->stage == EXCHANGE_QUEUED) {
        /* The route may lead elsewhere now, and its key with it. */
        upstream_leave(exchange);
        if (awaits_body(exchange))
            exchange->stage = EXCHANGE_HELD;
    } else if (!exchange->is_logged && !awaits_body(exchange)) {
        gateway_report(&exchange->subject, &ruling);
        exchange->is_logged = true;
    }
}

bool
exchange_is_gathering(const struct exchange *exchange)
{
    return exchange->stage == EXCHANGE_HELD &&
           (exchange->plan.is_inference || awaits_body(exchange));
}

/* Judges the request again once its body is whole. */
static bool
step_gathering(struct exchange *exchange)
{
    struct body *upload = &exchange->upload;
    struct ruling ruling;

    if (check_size(exchange, &ruling) < 0) {
        exchange_refuse(exchange, &ruling);
        return true;
    }
    if (upload->state != BODY_ENDED)
        return false;

    buffer_move(&exchange->whole_body, &upload->data, upload->data.size);
    upload->trailers.count = 0;
    exchange->has_whole_body = exchange->is_logged = true;

    if (judge(exchange, &ruling) < 0)
        exchange_refuse(exchange, &ruling);
    else
        gateway_report(&exchange->subject, &ruling);
    return true;
}

static bool
step_held(struct exchange *exchange)
{
    const struct body *upload = &exchange->upload;

    if (awaits_body(exchange))
        return step_gathering(exchange);

    if (exchange->plan.is_inference) {
        if (upload->data.size > INFERENCE_MAX_BODY ||
            exchange->request.length > (int64_t)INFERENCE_MAX_BODY) {
            exchange_fail(exchange, RULING_TOO_LARGE, "an inference request may be 32 MiB at most");
            return true;
        }
        if (upload->state == BODY_OPEN)
            return false;
        exchange->deadline_ms = loop_now() + inference_timeout_ms();
    } else if (exchange->request.chunked && upload->state == BODY_OPEN &&
               upload->data.size < HOLD_SIZE &&
               !task_due(exchange->client->task, exchange->deadline_ms)) {
        return false;
    }

    exchange->stage = EXCHANGE_QUEUED;
    return true;
}

bool
exchange_step(struct exchange *exchange)
{
    /* Resetting the stream would save the rest, but curl 7.88 then throws its answer away. */
    bool unwanted = exchange->stage == EXCHANGE_REFUSED ||
                    (exchange->stage == EXCHANGE_SENT && exchange->upstream == NULL);

    if (unwanted && exchange->upload.data.size > 0) {
        buffer_free(&exchange->upload.data);
        return true;
    }
    if (exchange->stage == EXCHANGE_READING || exchange->stage == EXCHANGE_REFUSED)
        return false;

    bool changed = exchange->stage == EXCHANGE_HELD && step_held(exchange);
    if (exchange->stage != EXCHANGE_QUEUED && exchange->stage != EXCHANGE_SENT)
        return changed;

    if (exchange->plan.is_inference && exchange->response.status == 0 &&
        task_due(exchange->client->task, exchange->deadline_ms)) {
        exchange_fail(exchange, RULING_SERVER_LATE,
                      "the model did not begin to answer in time: `openshell inference update "
                      "--timeout SECONDS` allows more");
        return true;
    }
    if (exchange->stage == EXCHANGE_QUEUED && exchange->upstream == NULL) {
        upstream_join(exchange);
        return true;
    }
    return changed;
}

int
exchange_commit(struct exchange *exchange)
{
    struct buffer *body = &exchange->upload.data;
    struct ruling ruling;

    if (exchange->plan.body.size > 0) {
        buffer_append(body, exchange->plan.body.data, exchange->plan.body.size);
        exchange->plan.head.length = (int64_t)body->size;
    }
    if (exchange->plan.is_inference && text_equal(exchange->request.method, "POST")) {
        if (inference_set_model(body, settings.source->inference->model, &ruling) < 0) {
            exchange_refuse(exchange, &ruling);
            return -1;
        }
        exchange->plan.head.length = (int64_t)body->size;
        exchange->upload.trailers.count = 0;
    }

    exchange->has_body = exchange->upload.state == BODY_OPEN || body->size > 0;
    exchange->stage = EXCHANGE_SENT;
    return 0;
}

void
exchange_responded(struct exchange *exchange)
{
    if (exchange->plan.has_secret)
        secrets_take_out(&exchange->arena, &exchange->response.fields);
}

bool
exchange_retry(struct exchange *exchange, bool unseen)
{
    const char *method = exchange->request.method;
    bool safe = unseen || text_equal(method, "GET") || text_equal(method, "HEAD");

    if (!safe || exchange->has_body || exchange->response.status != 0 ||
        exchange->n_retries == EXCHANGE_MAX_RETRIES)
        return false;

    upstream_leave(exchange);
    exchange->download.trailers.count = 0;
    exchange->n_retries++;
    exchange->stage = EXCHANGE_QUEUED;
    return true;
}
