#include "ingress/connection.h"

#include <sys/socket.h>

#include "egress/net/tunnel.h"
#include "ingress/exchange.h"
#include "ingress/tls.h"

#define MAX_CONNECTIONS 1024

/* From the last response, or from the start, to the end of a request's head. */
#define HEAD_MS 60000

/* Of silence: during a request, and once its caller has stopped sending and may well be gone. */
#define SILENCE_MS (60 * 60 * 1000)
#define HALF_CLOSED_MS 5000

/* Closing a socket with unread input resets it, and the caller might lose our last words. */
#define LINGER_MS 10000

struct connection {
    TAILQ_ENTRY(connection) entry;
    struct task *task;
    struct stream client;
    int64_t since_ms; /* of what its deadline counts from */

    struct exchange *exchange; /* NULL once it is closing */
    struct tunnel tunnel;
    bool is_tunnel;
    bool is_over;
};

/* In the order in which they began to wait for their latest request. */
static TAILQ_HEAD(, connection) connections = TAILQ_HEAD_INITIALIZER(connections);
static size_t n_connections;

static void
connection_free(struct connection *connection)
{
    if (connection->is_tunnel)
        tunnel_close(&connection->tunnel);
    exchange_free(connection->exchange);
    stream_close(&connection->client);
    task_free(connection->task);
    TAILQ_REMOVE(&connections, connection, entry);
    n_connections--;
    free(connection);
}

static bool
has_request(const struct connection *connection)
{
    return connection->exchange != NULL && connection->exchange->stage != EXCHANGE_READING;
}

static void
await_request(struct connection *connection)
{
    connection->exchange = exchange_new(connection->task, &connection->client);
    connection->since_ms = loop_now();
    TAILQ_INSERT_TAIL(&connections, connection, entry);
}

static void
end_exchange(struct connection *connection)
{
    const struct exchange *exchange = connection->exchange;
    const struct head *response = &exchange->response.head;
    enum exchange_stage stage = exchange->stage;
    bool ends_by_closing = response->length == LENGTH_UNKNOWN && !response->chunked;

    exchange_free(take_pointer(&connection->exchange));
    connection->since_ms = loop_now();

    if (stage == EXCHANGE_DONE) {
        TAILQ_REMOVE(&connections, connection, entry);
        await_request(connection);
    } else if (stage == EXCHANGE_BROKEN && ends_by_closing) {
        stream_reset(&connection->client);
    } else {
        stream_finish(&connection->client, stage == EXCHANGE_LAST);
    }
}

static bool
step_exchange(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;

    /* A caller that does not read its responses gets no more of them. */
    if (exchange->stage == EXCHANGE_READING && !stream_has_room(&connection->client))
        return false;

    bool changed = exchange_step(exchange);
    if (exchange->stage == EXCHANGE_UPGRADED) {
        tunnel_open(&connection->tunnel, &connection->client, &exchange->server);
        connection->is_tunnel = true;
    } else if (exchange->stage > EXCHANGE_UPGRADED) {
        end_exchange(connection);
        return true;
    }
    return changed;
}

static bool
step(struct connection *connection)
{
    struct stream *client = &connection->client;

    if (connection->exchange != NULL && connection->exchange->stage == EXCHANGE_CUT) {
        stream_reset(client);
        connection->is_over = true;
        return false;
    }
    if (connection->is_tunnel) {
        bool moved = tunnel_step(&connection->tunnel);

        connection->is_over = tunnel_is_done(&connection->tunnel);
        return moved;
    }

    bool changed = stream_fill(client);
    if (connection->exchange != NULL)
        changed |= step_exchange(connection);
    else
        buffer_free(&client->input);

    /* What it sends without a request earns it no time, but what it takes does. */
    if (stream_flush(client) || (changed && has_request(connection))) {
        if (!client->handshaking)
            connection->since_ms = loop_now();
        changed = true;
    }
    connection->is_over = client->unwritable || (client->cut && has_request(connection)) ||
                          (client->finished && (client->ended || client->resetting));
    return changed;
}

/* -1 is no limit. */
static int64_t
patience_ms(const struct connection *connection)
{
    const struct stream *client = &connection->client;

    if (connection->is_tunnel)
        return client->ended || connection->exchange->server.ended ? HEAD_MS : -1;
    if (!client->handshaking && stream_unsent(client) > 0)
        return SILENCE_MS;
    if (has_request(connection))
        return client->ended ? HALF_CLOSED_MS : SILENCE_MS;
    return connection->exchange != NULL ? HEAD_MS : LINGER_MS;
}

static void
run(void *context)
{
    struct connection *connection = context;

    while (step(connection) && !connection->is_over) {
        if (connection->is_tunnel)
            connection->since_ms = loop_now();
    }

    int64_t wait_ms = patience_ms(connection);
    if (wait_ms >= 0 && task_due(connection->task, connection->since_ms + wait_ms)) {
        if (has_request(connection))
            stream_reset(&connection->client);
        connection->is_over = true;
    }

    if (connection->is_over) {
        connection_free(connection);
    } else if (connection->is_tunnel) {
        tunnel_wait(&connection->tunnel);
    } else {
        stream_wait(&connection->client);
        if (connection->exchange != NULL)
            stream_wait(&connection->exchange->server);
    }
}

static bool
make_room(void)
{
    struct connection *connection;

    TAILQ_FOREACH(connection, &connections, entry) {
        const struct stream *client = &connection->client;

        if (!has_request(connection) && (client->handshaking || stream_unsent(client) == 0)) {
            connection_free(connection);
            return true;
        }
    }
    return false;
}

void
connection_start(int fd)
{
    if (n_connections == MAX_CONNECTIONS && !make_room()) {
        close(fd);
        return;
    }

    struct connection *connection = xcalloc(1, sizeof(*connection));
    SSL *tls = tls_for_caller();

    /* A WebSocket may be silent for ever: only the kernel can tell that its caller is gone. */
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    connection->task = task_new(run, connection);
    stream_open(&connection->client, connection->task, fd);
    if (tls != NULL)
        stream_start_tls(&connection->client, tls);

    n_connections++;
    await_request(connection);
    task_wake(connection->task);
}
