#include "egress/session/session.h"

#include <netinet/tcp.h>

#include "base/text.h"
#include "egress/gateway.h"
#include "egress/rules/secrets.h"
#include "egress/session/state.h"

#define MAX_SESSIONS 2048

static TAILQ_HEAD(, session) sessions = TAILQ_HEAD_INITIALIZER(sessions);
static size_t n_sessions;

static void
upgrade(struct session *session, const struct exchange *exchange)
{
    opening_start_tunnel(session, exchange->upstream);
    if (!exchange->plan.reads_messages)
        return;

    session->messages = xcalloc(1, sizeof(*session->messages));
    session->messages->exchange = exchange;
    tunnel_set_filter(&session->tunnel, messages_pass, session->messages);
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
        session_drop_servers(session);
        session->owes_connect_answer = true;
        opening_reach(session);
        return true;
    case FRONT_UPGRADED:
        upgrade(session, session->http1.exchange);
        return true;
    case FRONT_ENDED:
    case FRONT_BROKEN:
        session_finish(session, result == FRONT_ENDED);
        return true;
    default:
        break;
    }

    /* A server, and a model above all, should stop working for a client that is gone. */
    if (stream->unwritable || stream->cut || (stream->ended && stream->tls != NULL)) {
        session_finish(session, false);
        return true;
    }

    bool changed = result == FRONT_CHANGED;
    TAILQ_FOREACH(exchange, &client->exchanges, of_client)
        changed |= exchange_step(exchange);
    return changed;
}

static bool
step_tunnel(struct session *session)
{
    bool changed = tunnel_step(&session->tunnel);

    if (tunnel_is_done(&session->tunnel)) {
        session_drop_servers(session);
        session->stage = STAGE_DONE;
    }
    return changed;
}

static bool
step(struct session *session)
{
    static bool (*const steps[])(struct session *) = {
        [STAGE_REACHING] = opening_step_reaching,
        [STAGE_LISTENING] = opening_step_listening,
        [STAGE_HANDSHAKING] = opening_step_handshaking,
        [STAGE_HTTP1] = step_http,
        [STAGE_HTTP2] = step_http,
        [STAGE_SECURING] = opening_step_securing,
        [STAGE_CLOSING] = session_step_closing,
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
        session_refuse(session, &session->server->dial.failure);
        return true;
    }
    return stream_flush(&client->stream) || changed;
}

static void
session_free(struct session *session)
{
    void (*ended)(void) = session->ended;

    session_drop_servers(session);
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

    if (session->stage == STAGE_DONE || session_has_overstayed(session, changed)) {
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
        session_refuse_and_close(session, RULING_BUSY,
                                 "the sandbox has more than 2048 connections open");
        session_abandon(session);
    } else if (!text_empty(connection->host)) {
        if (connection->port == 0 || connection->port > UINT16_MAX ||
            host_normalize(connection->host, strlen(connection->host), client->host, &error) < 0) {
            client->host[0] = '\0';
            session_refuse_and_close(session, RULING_MALFORMED,
                                     "the destination is not a host and a port");
        } else {
            client->subject.connection.port = (uint16_t)connection->port;
            opening_reach(session);
        }
    }
    run(session);
}

size_t
sessions_count(void)
{
    return n_sessions;
}

/* Where frames have passed unread, there is no telling where the next begins. */
static int
review_upgrade(const struct session *session, struct ruling *ruling)
{
    if (session->messages != NULL)
        return messages_review(session->messages, ruling);
    if (session->http1.exchange->plan.reads_messages)
        return ruling_set(ruling, RULING_DENIED, "the messages of this WebSocket must now be read");
    return 0;
}

static void
review_tunnel(struct session *session)
{
    const struct subject *subject = &session->client.subject;
    const struct exchange *upgraded = session->http1.exchange;
    struct ruling ruling = session->server->dial.failure;
    enum treatment now;

    if (upgraded != NULL && upgraded->stage == EXCHANGE_REFUSED) {
        session_abandon(session);
    } else if (session->server->dial.stage == DIAL_FAILED ||
               (upgraded == NULL ? judge_tunnel(&subject->connection, &ruling)
                                 : review_upgrade(session, &ruling)) < 0) {
        gateway_report(upgraded != NULL ? &upgraded->subject : subject, &ruling);
        session_abandon(session);
    } else if (upgraded == NULL && session->treatment == TREAT_UNTOUCHED &&
               judge_connection(&subject->connection, &now, &ruling) == 0 &&
               now == TREAT_OPEN_HTTP &&
               secrets_are_for(subject->connection.host, subject->connection.port)) {
        /* The client's next connection is one that a secret can be put into. */
        session_finish(session, false);
    }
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
            opening_review(session);
    }

    struct session *next;
    TAILQ_FOREACH_SAFE(session, &sessions, entry, next)
        run(session);
}
