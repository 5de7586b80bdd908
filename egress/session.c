#include "egress/session.h"

#include <netinet/tcp.h>

#include "base/text.h"
#include "egress/front.h"
#include "egress/gateway.h"
#include "egress/net/tunnel.h"
#include "egress/rules/inference.h"
#include "egress/rules/secrets.h"
#include "egress/upstream.h"

#define MAX_SESSIONS 2048

/* For a refused client to say enough to be told why, and for any client to read our last words. */
#define LINGER_MS 10000

/* Of silence, after a client has stopped sending: it may well be gone. */
#define HALF_CLOSED_MS 300000

/* For a first line of HTTP to be finished, where other protocols may pass too. */
#define GUESS_MS 1000

enum stage {
    STAGE_REACHING,    /* the destination is being resolved, and perhaps dialled */
    STAGE_LISTENING,   /* for the first bytes, which say what the client speaks */
    STAGE_HANDSHAKING, /* with the client; then it is listened to again */
    STAGE_HTTP1,
    STAGE_HTTP2,
    STAGE_SECURING, /* the connection to the server, for a tunnel inside TLS */
    STAGE_TUNNEL,
    STAGE_CLOSING,
    STAGE_DONE,
};

struct session {
    struct client client;
    struct arena arena;
    enum stage stage;
    int64_t deadline_ms;
    int64_t guess_deadline_ms; /* 0 until the client has said something */
    void (*ended)(void);

    bool owes_connect_answer;
    enum treatment treatment;
    struct upstream *server; /* reserved; or NULL */

    struct front_http1 http1;
    struct nghttp2_session *http2;
    struct tunnel tunnel;

    TAILQ_ENTRY(session) entry;
};

static TAILQ_HEAD(, session) sessions = TAILQ_HEAD_INITIALIZER(sessions);
static size_t n_sessions;

static void
drop_servers(struct session *session)
{
    struct client *client = &session->client;

    if (session->stage == STAGE_TUNNEL)
        tunnel_close(&session->tunnel);
    front_http2_close(take_pointer(&session->http2));

    while (!TAILQ_EMPTY(&client->exchanges))
        exchange_free(TAILQ_FIRST(&client->exchanges));
    while (!TAILQ_EMPTY(&client->upstreams))
        upstream_free(TAILQ_FIRST(&client->upstreams));
    session->server = NULL;
    session->http1.exchange = NULL;
}

/* Closing a socket with unread input resets it, and the client might lose what we have sent. */
static void
finish(struct session *session, bool whole)
{
    drop_servers(session);
    stream_finish(&session->client.stream, whole);
    session->deadline_ms = loop_now() + LINGER_MS;
    session->stage = STAGE_CLOSING;
}

/* With a reset, so that the client cannot take this for the end that a server meant. */
static void
abandon(struct session *session)
{
    stream_reset(&session->client.stream);
    drop_servers(session);
    session->stage = STAGE_DONE;
}

/* Before any request has been read. A client that dialled a host is told in its own protocol. */
static void
refuse(struct session *session, const struct ruling *ruling)
{
    struct client *client = &session->client;

    if (!ruling_refuses(&client->refusal)) {
        client->refusal = *ruling;
        gateway_report(&client->subject, ruling);
    }
    drop_servers(session);
    session->deadline_ms = loop_now() + LINGER_MS;

    if (session->owes_connect_answer) {
        front_http1_answer_connect(client, &client->refusal);
        finish(session, true);
    } else if (session->treatment == TREAT_UNTOUCHED) {
        abandon(session);
    } else {
        session->treatment = TREAT_ONLY_HTTP;
        session->stage = client->stream.handshaking ? STAGE_HANDSHAKING : STAGE_LISTENING;
    }
}

static void
refuse_and_close(struct session *session, enum ruling_kind kind, const char *why)
{
    struct ruling ruling;

    ruling_set(&ruling, kind, "%s", why);
    if (!ruling_refuses(&session->client.refusal))
        gateway_report(&session->client.subject, &ruling);
    finish(session, false);
}

static void
reach(struct session *session)
{
    struct client *client = &session->client;
    struct ruling ruling;

    session->stage = STAGE_REACHING;
    if (judge_connection(&client->subject.connection, &session->treatment, &ruling) < 0)
        refuse(session, &ruling);
    else if (!text_equal(client->host, INFERENCE_HOST))
        session->server = upstream_reserve(client, session->treatment == TREAT_ONLY_HTTP);

    if (session->server != NULL && session->treatment != TREAT_ONLY_HTTP)
        session->server->dial.plain = false;
}

static void
start_tunnel(struct session *session, struct upstream *server)
{
    session->server = server;
    tunnel_open(&session->tunnel, &session->client.stream, &server->dial.stream);
    session->stage = STAGE_TUNNEL;
}

static bool
step_reaching(struct session *session)
{
    struct client *client = &session->client;
    struct upstream *server = session->server;
    enum treatment ignored;
    struct ruling ruling;

    if (server != NULL && server->stage != UPSTREAM_RAW &&
        !(server->dial.held && server->dial.stage == DIAL_JUDGED))
        return false;

    (void)judge_connection(&client->subject.connection, &ignored, &ruling);
    gateway_report(&client->subject, &ruling);
    if (session->owes_connect_answer)
        front_http1_answer_connect(client, NULL);
    session->owes_connect_answer = false;

    if (session->treatment == TREAT_UNTOUCHED && server != NULL)
        start_tunnel(session, server);
    else
        session->stage = STAGE_LISTENING;
    return true;
}

static void
start_http(struct session *session, bool http2)
{
    struct client *client = &session->client;

    if (session->server != NULL)
        upstream_release(take_pointer(&session->server), client->stream.tls != NULL);

    client->speaks_http2 = http2;
    session->http2 = http2 ? front_http2_open(client) : NULL;
    session->stage = http2 ? STAGE_HTTP2 : STAGE_HTTP1;
}

/* For what is not HTTP. */
static void
pass_unread(struct session *session)
{
    struct upstream *server = session->server;

    if (session->treatment == TREAT_ONLY_HTTP) {
        refuse_and_close(session, RULING_DENIED,
                         "only HTTP may pass where requests have rules; for another protocol, give "
                         "the endpoint \"protocol: tcp\"");
    } else if (session->stage == STAGE_LISTENING && session->client.stream.tls == NULL) {
        start_tunnel(session, server);
    } else {
        session->stage = STAGE_SECURING;
    }
}

static bool
hear_hello(struct session *session)
{
    struct client *client = &session->client;
    struct buffer *input = &client->stream.input;
    struct address address;
    struct ruling ruling;
    struct error error;
    struct hello hello;

    int result = tls_read_hello((struct slice){ input->data, input->size }, &hello, &error);
    if (result == 0 && !client->stream.ended)
        return false;
    if (result <= 0) {
        refuse_and_close(session, RULING_MALFORMED, result ? error.message : "TLS stops short");
        return true;
    }

    bool agrees = hello.name[0] == '\0' || text_equal(hello.name, client->host);
    bool may_pass = session->treatment == TREAT_OPEN_HTTP && hello.offers_others;

    /* Where a rule allows an address, every name at that address is within it. */
    if (may_pass && (agrees || address_parse(client->host, &address))) {
        start_tunnel(session, session->server);
        return true;
    }
    if (!agrees) {
        ruling_set(&ruling, RULING_DENIED, "the TLS hello names %s, but the connection is to %s",
                   hello.name, client->host);
        refuse(session, &ruling);
    }

    SSL *tls = tls_accept(agrees ? client->host : hello.name, &error);
    if (tls == NULL) {
        refuse_and_close(session, RULING_SERVER_FAILED, error.message);
        return true;
    }

    /* With no word of HTTP, it may be a protocol in which the server speaks first. */
    if (session->treatment == TREAT_OPEN_HTTP && !hello.offers_http) {
        session->server->secure = true;
        session->server->stage = UPSTREAM_DIALLING;
    }
    stream_start_tls(&client->stream, tls);
    session->stage = STAGE_HANDSHAKING;
    return true;
}

static bool
server_has_spoken(struct session *session)
{
    struct upstream *server = session->server;

    if (server == NULL || server->stage != UPSTREAM_RAW || session->treatment == TREAT_ONLY_HTTP ||
        server->secure != (session->client.stream.tls != NULL))
        return false;

    stream_fill(&server->dial.stream);
    stream_flush(&server->dial.stream);
    return server->dial.stream.input.size > 0 || server->dial.stream.ended;
}

/* A message such as "PING" could be the start of a request, but its sender awaits an answer. */
static bool
client_has_paused(struct session *session)
{
    if (session->treatment == TREAT_ONLY_HTTP || session->client.stream.input.size == 0)
        return false;

    if (session->guess_deadline_ms == 0)
        session->guess_deadline_ms = loop_now() + GUESS_MS;
    return task_due(session->client.task, session->guess_deadline_ms);
}

static bool
step_listening(struct session *session)
{
    struct stream *stream = &session->client.stream;
    struct slice bytes = { stream->input.data, stream->input.size };

    if (bytes.size > 0 && bytes.data[0] == SSL3_RT_HANDSHAKE && stream->tls == NULL)
        return hear_hello(session);

    enum http_guess guess = http1_guess(bytes);
    if (guess == HTTP_GUESS_UNSURE && !stream->ended && !server_has_spoken(session) &&
        !client_has_paused(session))
        return false;

    bool is_http = guess == HTTP_GUESS_VERSION_1 || guess == HTTP_GUESS_VERSION_2;
    if (is_http)
        start_http(session, guess == HTTP_GUESS_VERSION_2);
    else if (bytes.size == 0 && session->treatment == TREAT_ONLY_HTTP)
        finish(session, true);
    else
        pass_unread(session);
    return true;
}

static bool
step_handshaking(struct session *session)
{
    struct stream *stream = &session->client.stream;

    if (stream->cut) {
        cleanup_free char *why =
            xasprintf("TLS with the program failed: %s; if it cannot trust the sandbox's "
                      "authority, give the endpoint \"tls: skip\"",
                      stream->failure);

        refuse_and_close(session, RULING_SERVER_FAILED, why);
    } else if (!stream->handshaking && tls_chose_http2(stream->tls)) {
        start_http(session, true);
    } else if (!stream->handshaking) {
        session->stage = STAGE_LISTENING;
    }
    return session->stage != STAGE_HANDSHAKING;
}

static bool
step_securing(struct session *session)
{
    struct upstream *server = session->server;

    if (server->stage != UPSTREAM_RAW)
        return false;

    if (server->secure) {
        start_tunnel(session, server);
    } else {
        server->secure = true;
        server->stage = UPSTREAM_DIALLING;
    }
    return true;
}

static bool
step_http(struct session *session)
{
    struct client *client = &session->client;
    const struct stream *stream = &client->stream;
    enum front_result result = session->stage == STAGE_HTTP2
                                   ? front_http2_step(session->http2, client)
                                   : front_http1_step(&session->http1, client);
    struct exchange *exchange;

    switch (result) {
    case FRONT_CONNECT:
        drop_servers(session);
        session->owes_connect_answer = true;
        reach(session);
        return true;
    case FRONT_UPGRADED:
        start_tunnel(session, session->http1.exchange->upstream);
        return true;
    case FRONT_ENDED:
    case FRONT_BROKEN:
        finish(session, result == FRONT_ENDED);
        return true;
    default:
        break;
    }

    /* A server, and a model above all, should stop working for a client that is gone. */
    if (stream->unwritable || stream->cut || (stream->ended && stream->tls != NULL)) {
        finish(session, false);
        return true;
    }

    bool changed = result == FRONT_CHANGED;
    TAILQ_FOREACH(exchange, &client->exchanges, of_client)
        changed |= exchange_step(exchange);
    return changed;
}

static bool
step_closing(struct session *session)
{
    struct stream *stream = &session->client.stream;
    bool changed = stream->input.size > 0;

    buffer_free(&stream->input);
    if (stream->finished && (stream->ended || task_due(session->client.task, session->deadline_ms)))
        session->stage = STAGE_DONE;
    else if (!stream->finished)
        session->deadline_ms = loop_now() + LINGER_MS;
    return changed;
}

static bool
step_tunnel(struct session *session)
{
    bool changed = tunnel_step(&session->tunnel);

    if (tunnel_is_done(&session->tunnel)) {
        drop_servers(session);
        session->stage = STAGE_DONE;
    }
    return changed;
}

static bool
step(struct session *session)
{
    static bool (*const steps[])(struct session *) = {
        [STAGE_REACHING] = step_reaching,
        [STAGE_LISTENING] = step_listening,
        [STAGE_HANDSHAKING] = step_handshaking,
        [STAGE_HTTP1] = step_http,
        [STAGE_HTTP2] = step_http,
        [STAGE_SECURING] = step_securing,
        [STAGE_CLOSING] = step_closing,
    };
    struct client *client = &session->client;

    if (session->stage == STAGE_TUNNEL)
        return step_tunnel(session);

    bool changed = stream_fill(&client->stream);
    changed |= steps[session->stage](session);
    if (session->stage == STAGE_TUNNEL || session->stage == STAGE_DONE)
        return true;

    changed |= upstreams_step(client);
    if (session->server != NULL && session->server->stage == UPSTREAM_CLOSED) {
        refuse(session, &session->server->dial.failure);
        return true;
    }
    return stream_flush(&client->stream) || changed;
}

static bool
has_overstayed(struct session *session, bool changed)
{
    const struct client *client = &session->client;

    if (ruling_refuses(&client->refusal) && !client->stream.finished)
        return task_due(client->task, session->deadline_ms);
    if (!client->stream.ended)
        return false;

    if (changed)
        session->deadline_ms = loop_now() + HALF_CLOSED_MS;
    return task_due(client->task, session->deadline_ms);
}

static void
session_free(struct session *session)
{
    void (*ended)(void) = session->ended;

    drop_servers(session);
    stream_close(&session->client.stream);
    task_free(session->client.task);
    arena_free(&session->arena);

    TAILQ_REMOVE(&sessions, session, entry);
    n_sessions--;
    free(session);
    ended();
}

static void
run(void *context)
{
    struct session *session = context;
    struct upstream *upstream;
    bool changed = false;

    while (session->stage != STAGE_DONE && step(session))
        changed = true;

    if (session->stage == STAGE_DONE || has_overstayed(session, changed)) {
        session_free(session);
    } else if (session->stage == STAGE_TUNNEL) {
        tunnel_wait(&session->tunnel);
    } else {
        stream_wait(&session->client.stream);
        TAILQ_FOREACH(upstream, &session->client.upstreams, of_client)
            stream_wait(&upstream->dial.stream);
    }
}

static void
describe_caller(struct session *session, const Egress__Connection *connection)
{
    const char **ancestors = arena_alloc(&session->arena, connection->n_ancestors, sizeof(char *));

    for (size_t i = 0; i < connection->n_ancestors; i++)
        ancestors[i] = arena_strdup(&session->arena, connection->ancestors[i]);

    session->client.subject = (struct subject){
        .connection = { .host = session->client.host,
                        .binary = arena_strdup(&session->arena, connection->binary),
                        .ancestors = ancestors,
                        .n_ancestors = connection->n_ancestors },
        .pid = connection->pid,
    };
}

void
session_start(const Egress__Connection *connection, int fd, void (*ended)(void))
{
    struct session *session = xcalloc(1, sizeof(*session));
    struct client *client = &session->client;
    struct error error;

    session->ended = ended;
    session->stage = STAGE_HTTP1;
    TAILQ_INSERT_TAIL(&sessions, session, entry);
    n_sessions++;

    TAILQ_INIT(&client->exchanges);
    TAILQ_INIT(&client->upstreams);
    describe_caller(session, connection);
    client->task = task_new(run, session);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    stream_open(&client->stream, client->task, fd);
    client->stream.watch->readable = true;

    if (n_sessions > MAX_SESSIONS) {
        refuse_and_close(session, RULING_BUSY, "the sandbox has more than 2048 connections open");
        abandon(session);
    } else if (!text_empty(connection->host)) {
        if (connection->port == 0 || connection->port > UINT16_MAX ||
            host_normalize(connection->host, strlen(connection->host), client->host, &error) < 0) {
            client->host[0] = '\0';
            refuse_and_close(session, RULING_MALFORMED, "the destination is not a host and a port");
        } else {
            client->subject.connection.port = (uint16_t)connection->port;
            reach(session);
        }
    }
    run(session);
}

size_t
sessions_count(void)
{
    return n_sessions;
}

static void
review_tunnel(struct session *session)
{
    const struct subject *subject = &session->client.subject;
    const struct exchange *upgraded = session->http1.exchange;
    struct ruling ruling = session->server->dial.failure;
    enum treatment now;

    if (upgraded != NULL && upgraded->stage == EXCHANGE_REFUSED) {
        abandon(session);
    } else if (session->server->dial.stage == DIAL_FAILED ||
               (upgraded == NULL && judge_tunnel(&subject->connection, &ruling) < 0)) {
        gateway_report(upgraded != NULL ? &upgraded->subject : subject, &ruling);
        abandon(session);
    } else if (upgraded == NULL && session->treatment == TREAT_UNTOUCHED &&
               judge_connection(&subject->connection, &now, &ruling) == 0 &&
               now == TREAT_OPEN_HTTP &&
               secrets_are_for(subject->connection.host, subject->connection.port)) {
        /* The client's next connection is one that a secret can be put into. */
        finish(session, false);
    }
}

/* For a connection on which nothing has passed yet. */
static void
review_opening(struct session *session)
{
    struct client *client = &session->client;
    struct ruling ruling;

    if (ruling_refuses(&client->refusal))
        return;

    if (judge_connection(&client->subject.connection, &session->treatment, &ruling) < 0)
        refuse(session, &ruling);
    else if (session->stage == STAGE_SECURING && session->treatment == TREAT_ONLY_HTTP)
        pass_unread(session);
    else if (session->stage == STAGE_REACHING && session->server != NULL)
        session->server->dial.held = session->treatment == TREAT_ONLY_HTTP;
    else if (session->stage != STAGE_REACHING && session->server != NULL &&
             (session->server->dial.held || client->stream.tls != NULL ||
              session->treatment == TREAT_UNTOUCHED))
        session->treatment =
            session->server->dial.held ? TREAT_ONLY_HTTP : MAX(session->treatment, TREAT_OPEN_HTTP);
}

void
sessions_review(void)
{
    struct session *session;
    struct exchange *exchange;
    struct upstream *upstream;

    TAILQ_FOREACH(session, &sessions, entry) {
        TAILQ_FOREACH(exchange, &session->client.exchanges, of_client)
            exchange_review(exchange);
        TAILQ_FOREACH(upstream, &session->client.upstreams, of_client)
            dial_review(&upstream->dial);

        if (session->stage == STAGE_TUNNEL)
            review_tunnel(session);
        else if (session->stage < STAGE_HTTP1 || session->stage == STAGE_SECURING)
            review_opening(session);
    }

    struct session *next;
    TAILQ_FOREACH_SAFE(session, &sessions, entry, next)
        run(session);
}
