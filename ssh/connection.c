#include "ssh/connection.h"

#include <libssh/server.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "ssh/channel.h"

/* libssh reads 4 KiB at a time. */
#define READS_PER_TURN 64

/* Long enough for a person to answer a question about the host's key. */
#define LOGIN_TIMEOUT_MS 60000

enum {
    SLOT_CLIENT,
    SLOT_GATEWAY,
    OWN_SLOTS
};

static ssh_session session;
static struct ssh_counter_struct traffic;
static bool is_logged_in;

static int
let_in(UNUSED ssh_session same, UNUSED const char *user, UNUSED void *context)
{
    is_logged_in = true;
    return SSH_AUTH_SUCCESS;
}

static int
let_in_with_key(UNUSED ssh_session same, UNUSED const char *user, UNUSED ssh_key key, char state,
                UNUSED void *context)
{
    /* Without a signature the client only asks whether the key would do. */
    is_logged_in = is_logged_in || state == SSH_PUBLICKEY_STATE_VALID;
    return SSH_AUTH_SUCCESS;
}

static ssh_channel
open_command(UNUSED ssh_session same, UNUSED void *context)
{
    struct channel *channel = channel_create(session);

    if (channel == NULL)
        return NULL;
    command_await(channel);
    return channel->ssh;
}

/* libssh cannot put its answer off, so a port that is closed shows as a channel that closes. */
static bool
open_tunnel(ssh_message message)
{
    cleanup_arena struct arena arena = { 0 };
    const char *destination = ssh_message_channel_request_open_destination(message);
    Link__Dial dial = LINK__DIAL__INIT;
    struct error ignored;

    dial.port = (uint32_t)ssh_message_channel_request_open_destination_port(message);
    dial.host = host_canonical(&arena, destination, &ignored);
    if (dial.host == NULL || !host_is_loopback(dial.host))
        return false;

    struct channel *channel = channel_create(session);
    if (channel == NULL)
        return false;

    channel->is_tunnel = true;
    ssh_message_channel_request_open_reply_accept_channel(message, channel->ssh);
    gateway_send(channel->stream, LINK__DOWN__BODY_DIAL, &dial, NULL);
    return true;
}

/* For what has no callback of its own. Returns 1 to have it refused. */
static int
on_message(UNUSED ssh_session same, ssh_message message, UNUSED void *context)
{
    bool is_tunnel = ssh_message_type(message) == SSH_REQUEST_CHANNEL_OPEN &&
                     ssh_message_subtype(message) == SSH_CHANNEL_DIRECT_TCPIP;

    return is_tunnel && open_tunnel(message) ? 0 : 1;
}

int
connection_open(int fd, struct error *error)
{
    static struct ssh_server_callbacks_struct callbacks = {
        .size = sizeof(callbacks),
        .auth_none_function = let_in,
        .auth_pubkey_function = let_in_with_key,
        .channel_open_request_session_function = open_command,
    };
    ssh_bind server = must_allocate(ssh_bind_new());
    ssh_key key;

    session = must_allocate(ssh_new());
    if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &key) != SSH_OK)
        return error_set(error, ERROR_INTERNAL, "cannot make a host key");

    if (ssh_bind_options_set(server, SSH_BIND_OPTIONS_PROCESS_CONFIG, &(bool){ false }) != SSH_OK ||
        ssh_bind_options_set(server, SSH_BIND_OPTIONS_IMPORT_KEY, key) != SSH_OK ||
        ssh_bind_accept_fd(server, session, fd) != SSH_OK)
        return error_set(error, ERROR_INTERNAL, "%s", ssh_get_error(server));

    ssh_set_blocking(session, false);
    ssh_set_counters(session, &traffic, NULL);
    ssh_set_auth_methods(session, SSH_AUTH_METHOD_NONE | SSH_AUTH_METHOD_PUBLICKEY);
    ssh_set_server_callbacks(session, &callbacks);
    ssh_set_message_callback(session, on_message, NULL);
    return 0;
}

static bool
is_over(void)
{
    return (ssh_get_status(session) & (SSH_CLOSED | SSH_CLOSED_ERROR)) != 0;
}

static void
serve_client(ssh_event event)
{
    for (int i = 0; i < READS_PER_TURN && ssh_event_dopoll(event, 0) == SSH_OK; i++)
        continue;
}

static void
wait_for_work(struct pollfd *fds, int timeout_ms)
{
    bool is_congested = (ssh_get_status(session) & SSH_WRITE_PENDING) != 0;
    size_t count = OWN_SLOTS + channels_awaited(fds + OWN_SLOTS, !is_congested);

    fds[SLOT_CLIENT] =
        (struct pollfd){ ssh_get_fd(session), is_congested ? POLLIN | POLLOUT : POLLIN, 0 };
    fds[SLOT_GATEWAY] = gateway_awaited();
    if (poll(fds, count, timeout_ms) < 0 && errno != EINTR)
        log_fatal("nacre-ssh: cannot wait: %s", strerror(errno));
}

/* As poll takes it: -1 for no end, and 0 once the time is up. */
static int
patience_ms(int64_t deadline_ms)
{
    return is_logged_in ? -1 : (int)MAX(deadline_ms - clock_steady_ms(), 0);
}

void
connection_serve(void)
{
    static struct pollfd fds[OWN_SLOTS + CHANNELS_MAX * CHANNEL_FDS];
    ssh_event event = must_allocate(ssh_event_new());
    int64_t deadline_ms = clock_steady_ms() + LOGIN_TIMEOUT_MS;
    bool has_news = false;

    /* This only begins the exchange, which goes on as packets come. */
    if (ssh_handle_key_exchange(session) == SSH_ERROR ||
        ssh_event_add_session(event, session) != SSH_OK)
        return;

    while (!is_over() && patience_ms(deadline_ms) != 0) {
        wait_for_work(fds, has_news ? 0 : patience_ms(deadline_ms));
        if (fds[SLOT_GATEWAY].revents != 0)
            gateway_serve();
        if (fds[SLOT_CLIENT].revents != 0)
            serve_client(event);

        /* Serving one channel may read news for another, which has had its turn. */
        uint64_t heard = traffic.in_bytes;
        channels_serve();
        has_news = traffic.in_bytes != heard;
    }
}
