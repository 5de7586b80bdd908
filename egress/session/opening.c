#include "base/text.h"
#include "egress/gateway.h"
#include "egress/rules/inference.h"
#include "egress/session/state.h"
#include "http/guess.h"

/* For a first line of HTTP to be finished, where other protocols may pass too. */
#define GUESS_MS 1000

void
opening_reach(struct session *session)
{
    struct client *client = &session->client;
    struct ruling ruling;

    session->stage = STAGE_REACHING;
    if (judge_connection(&client->subject.connection, &session->treatment, &ruling) < 0)
        session_refuse(session, &ruling);
    else if (!text_equal(client->host, INFERENCE_HOST))
        session->server = upstream_reserve(client, session->treatment == TREAT_ONLY_HTTP);
}

void
opening_start_tunnel(struct session *session, struct upstream *server)
{
    struct upstream *other, *next;

    /* From here on nothing would tend them. */
    TAILQ_FOREACH_SAFE(other, &session->client.upstreams, of_client, next) {
        if (other != server)
            upstream_free(other);
    }

    session->server = server;
    tunnel_open(&session->tunnel, &session->client.stream, &server->dial.stream);
    session->stage = STAGE_TUNNEL;
}

bool
opening_step_reaching(struct session *session)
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
        opening_start_tunnel(session, server);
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
        session_refuse_and_close(
            session, RULING_DENIED,
            "only HTTP may pass where requests have rules; for another protocol, give "
            "the endpoint \"protocol: tcp\"");
    } else if (session->stage == STAGE_LISTENING && session->client.stream.tls == NULL) {
        opening_start_tunnel(session, server);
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
        session_refuse_and_close(session, RULING_MALFORMED,
                                 result ? error.message : "TLS stops short");
        return true;
    }

    bool agrees = hello.name[0] == '\0' || text_equal(hello.name, client->host);
    bool may_pass = session->treatment == TREAT_OPEN_HTTP && hello.offers_others;

    /* Where a rule allows an address, every name at that address is within it. */
    if (may_pass && (agrees || address_parse(client->host, &address))) {
        opening_start_tunnel(session, session->server);
        return true;
    }
    if (!agrees) {
        ruling_set(&ruling, RULING_DENIED, "the TLS hello names %s, but the connection is to %s",
                   hello.name, client->host);
        session_refuse(session, &ruling);
    }

    SSL *tls = tls_accept(agrees ? client->host : hello.name, &error);
    if (tls == NULL) {
        session_refuse_and_close(session, RULING_SERVER_FAILED, error.message);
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
server_has_spoken(const struct session *session)
{
    const struct upstream *server = session->server;

    if (server == NULL || server->stage != UPSTREAM_RAW || session->treatment == TREAT_ONLY_HTTP ||
        server->secure != (session->client.stream.tls != NULL))
        return false;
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

bool
opening_step_listening(struct session *session)
{
    struct stream *stream = &session->client.stream;
    struct slice bytes = { stream->input.data, stream->input.size };

    if (bytes.size > 0 && bytes.data[0] == SSL3_RT_HANDSHAKE && stream->tls == NULL)
        return hear_hello(session);

    enum http_guess guess = http_guess(bytes);
    if (guess == HTTP_GUESS_UNSURE && !stream->ended && !server_has_spoken(session) &&
        !client_has_paused(session))
        return false;

    bool is_http = guess == HTTP_GUESS_VERSION_1 || guess == HTTP_GUESS_VERSION_2;
    if (is_http)
        start_http(session, guess == HTTP_GUESS_VERSION_2);
    else if (bytes.size == 0 && session->treatment == TREAT_ONLY_HTTP)
        session_finish(session, true);
    else
        pass_unread(session);
    return true;
}

bool
opening_step_handshaking(struct session *session)
{
    struct stream *stream = &session->client.stream;

    if (stream->cut) {
        cleanup_free char *why =
            xasprintf("TLS with the program failed: %s; if it cannot trust the sandbox's "
                      "authority, give the endpoint \"tls: skip\"",
                      stream->failure);

        session_refuse_and_close(session, RULING_SERVER_FAILED, why);
    } else if (!stream->handshaking && tls_chose_http2(stream->tls)) {
        start_http(session, true);
    } else if (!stream->handshaking) {
        session->stage = STAGE_LISTENING;
    }
    return session->stage != STAGE_HANDSHAKING;
}

bool
opening_step_securing(struct session *session)
{
    struct upstream *server = session->server;

    if (server->stage != UPSTREAM_RAW)
        return false;

    if (server->secure) {
        opening_start_tunnel(session, server);
    } else {
        server->secure = true;
        server->stage = UPSTREAM_DIALLING;
    }
    return true;
}

void
opening_review(struct session *session)
{
    struct client *client = &session->client;
    struct upstream *server = session->server;
    struct ruling ruling;

    if (ruling_refuses(&client->refusal))
        return;

    if (judge_connection(&client->subject.connection, &session->treatment, &ruling) < 0)
        session_refuse(session, &ruling);
    else if (session->stage == STAGE_SECURING && session->treatment == TREAT_ONLY_HTTP)
        pass_unread(session);
    else if (server != NULL && server->dial.held)
        session->treatment = TREAT_ONLY_HTTP; /* there is no connection to tunnel to */
    else if (session->treatment == TREAT_UNTOUCHED && session->stage != STAGE_REACHING)
        session->treatment = TREAT_OPEN_HTTP; /* TLS may have been opened already */
}
