/* Accepts connections and gives each a tunnel, while a watch shows that the sandbox is Ready. */
#include <string.h>
#include <sys/socket.h>

#include "cli/forward/forward.h"
#include "cli/sandbox.h"

/* More wait in the listener's backlog. */
#define MAX_CONNECTIONS 256

struct relay {
    struct context *context;
    const struct forward *forward;
    struct call *watch;
    bool is_ready;
    bool has_been_ready; /* if so, it waits out a suspension */

    size_t count;
    size_t most;
    struct {
        int fd;
        struct tunnel *tunnel;
    } connections[MAX_CONNECTIONS];

    /* The listener's, and then those of each connection. */
    struct pollfd fds[1 + MAX_CONNECTIONS * TUNNEL_FDS];
};

static bool
is_suspended(SandboxPhase phase)
{
    return phase == SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDING ||
           phase == SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDED;
}

static struct pollfd *
fds_of(struct relay *relay, size_t index)
{
    return &relay->fds[1 + index * TUNNEL_FDS];
}

static int
check_sandbox(struct relay *relay, struct error *error)
{
    const char *name = relay->forward->target.sandbox;

    for (;;) {
        cleanup_arena struct arena arena = { 0 };
        SandboxStreamEvent *event;
        enum call_state state = call_poll(relay->watch, &arena, &event, error);

        if (state == CALL_WAITING)
            return 0;
        if (state == CALL_FAILED)
            return sandbox_advise(name, error);
        if (state == CALL_ENDED)
            return error_set(error, ERROR_NOT_FOUND, "sandbox '%s' is gone", name);
        if (event->payload_case != SANDBOX_STREAM_EVENT__PAYLOAD_SANDBOX ||
            event->sandbox->status == NULL)
            continue;

        SandboxPhase phase = event->sandbox->status->phase;
        relay->is_ready = phase == SANDBOX_PHASE__SANDBOX_PHASE_READY;
        relay->has_been_ready |= relay->is_ready;
        if (!relay->is_ready && !(relay->has_been_ready && is_suspended(phase)))
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "sandbox '%s' is not ready: it is in phase %s", name,
                             sandbox_phase_name(phase));
    }
}

static void
accept_one(struct relay *relay)
{
    int fd = accept4(relay->forward->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    /* The listener stays readable, so it must not be watched until a descriptor is free. */
    if (fd < 0 && errno == EMFILE)
        relay->most = relay->count;
    if (fd < 0)
        return;

    relay->connections[relay->count].fd = fd;
    relay->connections[relay->count].tunnel =
        tunnel_open(relay->context, &relay->forward->target, fd, fd);
    memset(fds_of(relay, relay->count++), 0, TUNNEL_FDS * sizeof(struct pollfd));
}

/* The last connection takes its place. One that is cut short is reset, so that its peer can tell.
 */
static void
drop(struct relay *relay, size_t index, bool is_complete)
{
    const struct linger reset = { .l_onoff = !is_complete };
    int fd = relay->connections[index].fd;

    tunnel_free(relay->connections[index].tunnel);
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(fd);

    relay->connections[index] = relay->connections[--relay->count];
    memmove(fds_of(relay, index), fds_of(relay, relay->count), TUNNEL_FDS * sizeof(struct pollfd));
}

static void
step_all(struct relay *relay)
{
    for (size_t i = relay->count; i-- > 0;) {
        struct error error;
        enum call_state state = tunnel_step(relay->connections[i].tunnel, fds_of(relay, i), &error);

        /* That a local client has left is no news. */
        if (state == CALL_FAILED && error.number == 0)
            output_warning("%s", error.message);
        if (state != CALL_WAITING)
            drop(relay, i, state == CALL_ENDED);
    }
}

static int
turn(struct relay *relay, struct error *error)
{
    bool accepts = relay->is_ready && relay->count < relay->most;

    relay->fds[0] = (struct pollfd){ accepts ? relay->forward->listener : -1, POLLIN, 0 };
    if (connection_wait(relay->context->connection, relay->fds, 1 + relay->count * TUNNEL_FDS, -1,
                        error) < 0)
        return -1;

    if (relay->fds[0].revents != 0)
        accept_one(relay);
    step_all(relay);
    return check_sandbox(relay, error);
}

int
forward_relay(struct context *context, const struct forward *forward,
              int (*serving)(struct context *, const struct forward *, struct error *),
              struct error *error)
{
    WatchSandboxRequest request = WATCH_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = forward->target.sandbox;
    request.follow_status = true;
    cleanup_call struct call *watch = context_start(
        context, OPENSHELL(WatchSandbox, sandbox_stream_event), &request, CALL_NO_DEADLINE, error);
    if (watch == NULL)
        return -1;
    call_half_close(watch);

    struct relay relay = { context, forward, watch, .most = MAX_CONNECTIONS };
    while (!relay.is_ready) {
        if (turn(&relay, error) < 0)
            return -1;
    }

    int result = serving(context, forward, error);
    while (result == 0)
        result = turn(&relay, error);

    while (relay.count > 0)
        drop(&relay, 0, false);
    return -1;
}
