#include "egress/upstream.h"

#include "base/text.h"
#include "egress/back.h"

#define HANDSHAKE_MS 30000
#define IDLE_MS 60000
#define MAX_IDLE 16

static struct upstream *
upstream_new(struct client *client, const char *host, uint16_t port)
{
    struct upstream *upstream = xcalloc(1, sizeof(*upstream));

    upstream->client = client;
    (void)snprintf(upstream->host, sizeof(upstream->host), "%s", host);
    upstream->dial.task = client->task;
    upstream->dial.connection = client->subject.connection;
    upstream->dial.connection.host = upstream->host;
    upstream->dial.connection.port = port;
    upstream->deadline_ms = loop_now() + IDLE_MS;

    TAILQ_INIT(&upstream->exchanges);
    TAILQ_INSERT_HEAD(&client->upstreams, upstream, of_client);
    return upstream;
}

void
upstream_free(struct upstream *upstream)
{
    TAILQ_REMOVE(&upstream->client->upstreams, upstream, of_client);
    back_http2_close(upstream);
    dial_close(&upstream->dial);
    free(upstream);
}

struct upstream *
upstream_reserve(struct client *client, bool held)
{
    struct upstream *upstream = upstream_new(client, client->host, client->subject.connection.port);

    upstream->reserved = true;
    upstream->dial.held = held;

    /* Only one that is held can never become a tunnel, which must not end at a proxy. */
    upstream->dial.plain = held && upstream->dial.connection.port == 80;
    return upstream;
}

void
upstream_release(struct upstream *upstream, bool secure)
{
    upstream->reserved = false;
    upstream->secure = secure;
    upstream->dial.held = upstream->dial.stage <= DIAL_JUDGED;

    /* The operator may have another proxy, or none, for what the client turned out to speak. */
    if (upstream->dial.proxy != proxy_for(upstream->host, upstream->dial.connection.port, !secure))
        upstream->stage = UPSTREAM_CLOSED;
    else if (upstream->stage == UPSTREAM_RAW)
        upstream->stage = UPSTREAM_DIALLING;
    upstream->dial.plain = !secure;
}

static bool
can_take(const struct upstream *upstream, const struct plan *plan)
{
    if (upstream->reserved || upstream->retired || upstream->secure != plan->secure ||
        upstream->dial.trusted != plan->is_inference ||
        upstream->dial.connection.port != plan->port || !text_equal(upstream->host, plan->host))
        return false;

    switch (upstream->stage) {
    case UPSTREAM_DIALLING:
    case UPSTREAM_HANDSHAKING:
        if (plan->head.upgrade != NULL)
            return upstream->n_exchanges == 0 &&
                   (upstream->stage == UPSTREAM_DIALLING || upstream->offer == TLS_OFFER_NOTHING);
        return upstream->n_exchanges == 0 || !upstream->client->server_speaks_http1;
    case UPSTREAM_HTTP1:
        return upstream->n_exchanges == 0;
    case UPSTREAM_HTTP2:
        return plan->head.upgrade == NULL;
    default:
        return false;
    }
}

void
upstream_join(struct exchange *exchange)
{
    struct client *client = exchange->client;
    const struct plan *plan = &exchange->plan;
    struct upstream *upstream;

    TAILQ_FOREACH(upstream, &client->upstreams, of_client) {
        if (can_take(upstream, plan))
            break;
    }
    if (upstream == NULL) {
        upstream = upstream_new(client, plan->host, plan->port);
        upstream->secure = plan->secure;
        upstream->dial.plain = !plan->secure;
        upstream->dial.trusted = plan->is_inference;
    }

    if (plan->head.upgrade != NULL)
        upstream->offer = TLS_OFFER_HTTP1;
    else
        upstream->offer = client->speaks_http2 ? TLS_OFFER_HTTP2_FIRST : TLS_OFFER_HTTP1_FIRST;

    upstream->dial.held = false;
    exchange->upstream = upstream;
    TAILQ_INSERT_TAIL(&upstream->exchanges, exchange, of_upstream);
    upstream->n_exchanges++;
}

void
upstream_leave(struct exchange *exchange)
{
    struct upstream *upstream = take_pointer(&exchange->upstream);

    if (upstream == NULL)
        return;

    TAILQ_REMOVE(&upstream->exchanges, exchange, of_upstream);
    upstream->n_exchanges--;
    if (upstream->stage != UPSTREAM_HANDSHAKING)
        upstream->deadline_ms = loop_now() + IDLE_MS;

    if (upstream->stage == UPSTREAM_HTTP2)
        back_http2_cancel(upstream, exchange);
    else if (upstream->stage == UPSTREAM_HTTP1 && exchange->stage == EXCHANGE_SENT &&
             (!upstream->upload_sent || exchange->download.state != BODY_ENDED))
        upstream->stage = UPSTREAM_CLOSED;
    exchange->back = (struct exchange_stream){ 0 };
}

static void
close_with_failure(struct upstream *upstream)
{
    struct exchange *exchange;

    upstream->stage = UPSTREAM_CLOSED;
    stream_close(&upstream->dial.stream);

    /* A server may close an idle connection just as a request sets out. */
    bool stale = upstream->used && upstream->dial.failure.kind == RULING_SERVER_FAILED;
    while ((exchange = TAILQ_FIRST(&upstream->exchanges)) != NULL) {
        if (exchange->download.state == BODY_ENDED || (stale && exchange->stage == EXCHANGE_QUEUED))
            upstream_leave(exchange);
        else if (!stale || !exchange_retry(exchange, false))
            exchange_refuse(exchange, &upstream->dial.failure);
    }
}

void
upstream_fail(struct upstream *upstream, const char *why)
{
    ruling_set(&upstream->dial.failure, RULING_SERVER_FAILED, "%s port %u: %s", upstream->host,
               upstream->dial.connection.port, why);
    close_with_failure(upstream);
}

static void
begin_speaking(struct upstream *upstream)
{
    const SSL *tls = upstream->dial.stream.tls;
    const struct client *client = upstream->client;

    upstream->deadline_ms = loop_now() + IDLE_MS;
    if (upstream->reserved) {
        upstream->stage = UPSTREAM_RAW;
    } else if (tls != NULL ? tls_chose_http2(tls)
                           : client->speaks_http2 && client->stream.tls == NULL &&
                                 !upstream->dial.trusted && !upstream->dial.proxy_takes_requests) {
        upstream->stage = UPSTREAM_HTTP2;
        back_http2_open(upstream);
    } else {
        while (upstream->n_exchanges > 1)
            upstream_leave(TAILQ_NEXT(TAILQ_FIRST(&upstream->exchanges), of_upstream));
        upstream->client->server_speaks_http1 = true;
        upstream->stage = UPSTREAM_HTTP1;
    }
}

static bool
step_dialling(struct upstream *upstream)
{
    struct error error;

    /* What to offer in the handshake depends on the first request. */
    if (upstream->dial.stage != DIAL_CONNECTED ||
        (!upstream->reserved && upstream->n_exchanges == 0))
        return dial_step(&upstream->dial);

    /* One that was reserved may have had its handshake already. */
    if (!upstream->secure || upstream->dial.stream.tls != NULL) {
        begin_speaking(upstream);
        return true;
    }

    SSL *tls = tls_connect(upstream->host, upstream->offer, &error);
    if (tls == NULL) {
        upstream_fail(upstream, error.message);
        return true;
    }

    stream_start_tls(&upstream->dial.stream, tls);
    upstream->deadline_ms = loop_now() + HANDSHAKE_MS;
    upstream->stage = UPSTREAM_HANDSHAKING;
    return true;
}

static bool
step_handshaking(struct upstream *upstream)
{
    const struct stream *stream = &upstream->dial.stream;

    if (stream->cut) {
        cleanup_free char *why = xasprintf(
            SSL_get_verify_result(stream->tls) == X509_V_OK
                ? "TLS failed: %s"
                : "its certificate is not trusted: %s; a private authority belongs in the "
                  "gateway's SSL_CERT_FILE",
            stream->failure);

        upstream_fail(upstream, why);
    } else if (!stream->handshaking) {
        begin_speaking(upstream);
    } else if (task_due(upstream->client->task, upstream->deadline_ms)) {
        upstream_fail(upstream, "the TLS handshake took too long");
    }
    return upstream->stage != UPSTREAM_HANDSHAKING;
}

static bool
step(struct upstream *upstream)
{
    struct stream *stream = &upstream->dial.stream;

    if (upstream->stage == UPSTREAM_CLOSED)
        return false;
    if (upstream->dial.stage == DIAL_FAILED) {
        close_with_failure(upstream);
        return true;
    }
    if (upstream->stage == UPSTREAM_DIALLING) {
        bool filled = upstream->dial.stage == DIAL_CONNECTED && stream_fill(stream);

        return step_dialling(upstream) || filled;
    }

    /* One that is only reserved is read too, or the loop would report it without end. */
    bool changed = stream_fill(stream);
    if (upstream->stage == UPSTREAM_HANDSHAKING)
        changed |= step_handshaking(upstream);
    else if (upstream->stage == UPSTREAM_HTTP1)
        changed |= back_http1_step(upstream);
    else if (upstream->stage == UPSTREAM_HTTP2)
        changed |= back_http2_step(upstream);
    return stream_flush(stream) || changed;
}

bool
upstreams_step(struct client *client)
{
    struct upstream *upstream, *next;
    bool changed = false;
    size_t n_idle = 0;

    TAILQ_FOREACH_SAFE(upstream, &client->upstreams, of_client, next) {
        changed |= step(upstream);
        if (upstream->reserved || upstream->n_exchanges > 0)
            continue;

        if (upstream->stage == UPSTREAM_CLOSED || upstream->retired ||
            upstream->dial.stream.ended || ++n_idle > MAX_IDLE ||
            task_due(client->task, upstream->deadline_ms))
            upstream_free(upstream);
    }
    return changed;
}
