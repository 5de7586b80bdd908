#include "cli/rpc/connection.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/interrupt.h"
#include "cli/rpc/private.h"

#define CONNECT_TIMEOUT_MS 10000
#define PING_AFTER_MS 15000
#define PING_TIMEOUT_MS 20000

/* What a call may have unread. It covers 100 ms of a 640 Mbit/s path. */
#define STREAM_WINDOW (8 * MIB)
#define MAX_FRAME (256 * KIB)
#define TLS_RECORD (16 * KIB)

/* The most that moves one way before the caller gets a turn. It fits a processor's cache. */
#define BATCH (256 * KIB)

enum {
    SLOT_SOCKET,
    SLOT_INTERRUPT,
    OWN_SLOTS
};

static int
protocol_error(const struct connection *connection, const char *reason, struct error *error)
{
    return error_set(error, ERROR_UNAVAILABLE, "HTTP/2 with the gateway at %s broke down: %s",
                     connection->endpoint.authority, reason);
}

static void
start_session(struct connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        { NGHTTP2_SETTINGS_ENABLE_PUSH, 0 },
        { NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW },
        { NGHTTP2_SETTINGS_MAX_FRAME_SIZE, MAX_FRAME },
    };
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *option;

    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&option) != 0)
        log_fatal("out of memory");
    calls_set_callbacks(callbacks);
    nghttp2_option_set_no_auto_window_update(option, 1);

    /* Only the streams' windows hold the gateway back, so one stalled call stalls no other. */
    if (nghttp2_session_client_new2(&connection->session, callbacks, connection, option) != 0 ||
        nghttp2_submit_settings(connection->session, 0, settings, COUNT(settings)) != 0 ||
        nghttp2_session_set_local_window_size(connection->session, 0, 0, INT32_MAX) != 0)
        log_fatal("out of memory");

    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
}

struct connection *
connection_open(const char *url, const struct tls_identity *identity, struct error *error)
{
    cleanup_free struct connection *connection = xcalloc(1, sizeof *connection);

    if (endpoint_parse(url, &connection->endpoint, error) < 0)
        return NULL;

    log_debug("connecting to %s", connection->endpoint.authority);
    connection->tls =
        tls_connect(&connection->endpoint, identity, clock_steady_ms() + CONNECT_TIMEOUT_MS, error);
    if (connection->tls == NULL)
        return NULL;

    connection->heard_ms = clock_steady_ms();
    start_session(connection);
    return take_pointer(&connection);
}

void
connection_set_bearer(struct connection *connection,
                      const char *(*get)(void *context, struct error *), void *context)
{
    connection->get_bearer = get;
    connection->bearer_context = context;
}

void
connection_close(struct connection *connection)
{
    if (connection == NULL)
        return;

    nghttp2_session_del(connection->session);
    tls_close(connection->tls);
    buffer_free(&connection->output);
    free(connection);
}

/* Frames are gathered first, so that a whole small request is one TLS record and one packet. */
static int
transmit(struct connection *connection, struct error *error)
{
    struct buffer *output = &connection->output;
    ssize_t size = 1;

    do {
        const uint8_t *frame;

        while (output->size < BATCH &&
               (size = nghttp2_session_mem_send(connection->session, &frame)) > 0)
            buffer_append(output, frame, (size_t)size);
        if (size < 0)
            return protocol_error(connection, nghttp2_strerror((int)size), error);
        if (tls_write(connection->tls, output, error) < 0)
            return -1;
    } while (size > 0 && output->size == 0);

    return 0;
}

static int
receive(struct connection *connection, size_t most, struct error *error)
{
    for (size_t total = 0; total < most;) {
        uint8_t data[TLS_RECORD];
        ssize_t size = tls_read(connection->tls, data, sizeof data, error);
        if (size <= 0)
            return (int)size;

        ssize_t used = nghttp2_session_mem_recv(connection->session, data, (size_t)size);
        if (used < 0)
            return protocol_error(connection, nghttp2_strerror((int)used), error);

        connection->heard_ms = clock_steady_ms();
        connection->pinged_ms = 0;
        total += (size_t)size;
    }
    return 0;
}

static int64_t
next_check_ms(const struct connection *connection)
{
    if (connection->pinged_ms != 0)
        return connection->pinged_ms + PING_TIMEOUT_MS;
    return connection->heard_ms + PING_AFTER_MS;
}

static int
check_alive(struct connection *connection, struct error *error)
{
    const char *authority = connection->endpoint.authority;
    int64_t now = clock_steady_ms();

    if (!nghttp2_session_want_read(connection->session) &&
        !nghttp2_session_want_write(connection->session))
        return error_set(error, ERROR_UNAVAILABLE, "the gateway at %s ended the connection",
                         authority);
    if (now < next_check_ms(connection))
        return 0;
    if (connection->pinged_ms != 0)
        return error_set(error, ERROR_UNAVAILABLE, "the gateway at %s has not answered for %d s",
                         authority, (PING_AFTER_MS + PING_TIMEOUT_MS) / 1000);

    connection->pinged_ms = now;
    if (nghttp2_submit_ping(connection->session, 0, NULL) != 0)
        return protocol_error(connection, "cannot send a ping", error);
    return 0;
}

static void
break_down(struct connection *connection, const struct error *error)
{
    connection->failure = *error;
    calls_fail(connection);
}

static bool
is_broken(const struct connection *connection)
{
    return connection->failure.code != ERROR_NONE;
}

static struct pollfd
before_poll(struct connection *connection)
{
    struct error error;

    if (!is_broken(connection) && transmit(connection, &error) < 0) {
        /* A gateway that has hung up may have answered first. */
        (void)receive(connection, SIZE_MAX, &error);
        break_down(connection, &error);
    }

    return (struct pollfd){
        .fd = is_broken(connection) ? -1 : tls_fd(connection->tls),
        .events = connection->output.size > 0 ? POLLIN | POLLOUT : POLLIN,
    };
}

static void
after_poll(struct connection *connection, short events)
{
    bool readable = (events & ~POLLOUT) != 0 || tls_has_input(connection->tls);
    struct error error;

    if (!is_broken(connection) && ((readable && receive(connection, BATCH, &error) < 0) ||
                                   check_alive(connection, &error) < 0))
        break_down(connection, &error);
    connection->news = false;
}

static int
time_to_wait(struct connection *connection, int timeout_ms)
{
    int64_t now = clock_steady_ms();
    int64_t deadline = calls_expire(connection, now);

    if (connection->news)
        return 0;
    if (is_broken(connection))
        return timeout_ms;
    if (tls_has_input(connection->tls))
        return 0;

    int64_t wait = MAX(MIN(deadline, next_check_ms(connection)) - now, 0);
    return (int)(timeout_ms < 0 ? wait : MIN(wait, timeout_ms));
}

int
connection_wait(struct connection *connection, struct pollfd *fds, size_t count, int timeout_ms,
                struct error *error)
{
    cleanup_free struct pollfd *all = xcalloc(OWN_SLOTS + count, sizeof *all);

    all[SLOT_SOCKET] = before_poll(connection);
    all[SLOT_INTERRUPT] = (struct pollfd){ .fd = interrupt_fd(), .events = POLLIN };
    for (size_t i = 0; i < count; i++)
        all[OWN_SLOTS + i] = (struct pollfd){ .fd = fds[i].fd, .events = fds[i].events };

    if (poll(all, OWN_SLOTS + count, time_to_wait(connection, timeout_ms)) < 0 && errno != EINTR)
        return error_errno(error, "cannot wait for the gateway");

    after_poll(connection, all[SLOT_SOCKET].revents);
    for (size_t i = 0; i < count; i++)
        fds[i].revents = all[OWN_SLOTS + i].revents;
    return all[SLOT_INTERRUPT].revents != 0 ? error_set(error, ERROR_CANCELLED, "interrupted") : 0;
}
