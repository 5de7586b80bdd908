#include "egress/gateway.h"
#include "egress/session/state.h"

/* For a refused client to say enough to be told why, and for any client to read our last words. */
#define LINGER_MS 10000

/* Of silence, after a client has stopped sending: it may well be gone. */
#define HALF_CLOSED_MS 300000

void
session_drop_servers(struct session *session)
{
    struct client *client = &session->client;

    if (session->stage == STAGE_TUNNEL)
        tunnel_close(&session->tunnel);
    messages_free(take_pointer(&session->messages));
    front_http2_close(take_pointer(&session->http2));

    while (!TAILQ_EMPTY(&client->exchanges))
        exchange_free(TAILQ_FIRST(&client->exchanges));
    while (!TAILQ_EMPTY(&client->upstreams))
        upstream_free(TAILQ_FIRST(&client->upstreams));
    session->server = NULL;
    session->http1.exchange = NULL;
}

/* Closing a socket with unread input resets it, and the client might lose what we have sent. */
void
session_finish(struct session *session, bool whole)
{
    session_drop_servers(session);
    stream_finish(&session->client.stream, whole);
    session->deadline_ms = loop_now() + LINGER_MS;
    session->stage = STAGE_CLOSING;
}

void
session_abandon(struct session *session)
{
    stream_reset(&session->client.stream);
    session_drop_servers(session);
    session->stage = STAGE_DONE;
}

void
session_refuse(struct session *session, const struct ruling *ruling)
{
    struct client *client = &session->client;

    if (!ruling_refuses(&client->refusal)) {
        client->refusal = *ruling;
        gateway_report(&client->subject, ruling);
    }
    session_drop_servers(session);
    session->deadline_ms = loop_now() + LINGER_MS;

    if (session->owes_connect_answer) {
        front_http1_answer_connect(client, &client->refusal);
        session_finish(session, true);
    } else if (session->treatment == TREAT_UNTOUCHED) {
        session_abandon(session);
    } else {
        session->treatment = TREAT_ONLY_HTTP;
        session->stage = client->stream.handshaking ? STAGE_HANDSHAKING : STAGE_LISTENING;
    }
}

void
session_refuse_and_close(struct session *session, enum ruling_kind kind, const char *why)
{
    struct ruling ruling;

    ruling_set(&ruling, kind, "%s", why);
    if (!ruling_refuses(&session->client.refusal))
        gateway_report(&session->client.subject, &ruling);
    session_finish(session, false);
}

bool
session_step_closing(struct session *session)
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

bool
session_has_overstayed(struct session *session, bool changed)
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
