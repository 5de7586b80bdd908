/*
 * ForwardTcp: a call joined to a socket, with back-pressure both ways. The socket leads to a port
 * in the sandbox, or to an SSH server.
 */
#include <sys/socket.h>

#include "base/host.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/loop.h"
#include "gateway/sandbox/link.h"
#include "gateway/sandbox/terms.h"
#include "gateway/service/exposure.h"
#include "gateway/tunnel/session.h"
#include "gateway/tunnel/ssh.h"
#include "proto/messages.h"

#define CHUNK (128 * KIB)

/* Lives in the call's arena. */
struct forward {
    struct rpc_call *call;
    struct tunnel tunnel;
    struct link_stream dial;
    struct ssh_server *server;

    int fd;
    struct poller *poller;
    struct slice unsent; /* of the caller's last message */
};

/* Without an error, the call succeeds. */
static void
end(struct forward *forward, const struct error *error)
{
    session_leave(&forward->tunnel);
    link_close_stream(&forward->dial);
    ssh_server_free(forward->server);
    poller_free(forward->poller);
    close_fd(&forward->fd);

    if (error == NULL)
        rpc_finish(forward->call);
    else
        rpc_fail(forward->call, error);
}

static void
watch(void *context)
{
    struct forward *forward = context;

    poller_want(forward->poller, (rpc_is_congested(forward->call) ? 0 : POLLER_READ) |
                                     (forward->unsent.size > 0 ? POLLER_WRITE : 0));
}

/* What a socket has stopped taking is dropped: it may yet have an answer to give. */
static void
send_inwards(struct forward *forward)
{
    struct slice *unsent = &forward->unsent;
    ssize_t sent = send(forward->fd, unsent->data, unsent->size, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent < 0 && errno == EAGAIN)
        return;

    if (sent >= 0 && (size_t)sent < unsent->size) {
        *unsent = (struct slice){ unsent->data + sent, unsent->size - (size_t)sent };
    } else {
        unsent->size = 0;
        rpc_receive(forward->call);
    }
}

static void
send_outwards(struct forward *forward)
{
    static uint8_t bytes[CHUNK];
    TcpForwardFrame frame = TCP_FORWARD_FRAME__INIT;
    ssize_t got = recv(forward->fd, bytes, sizeof(bytes), MSG_DONTWAIT);
    struct error error;

    if (got > 0) {
        frame.payload_case = TCP_FORWARD_FRAME__PAYLOAD_DATA;
        frame.data = (ProtobufCBinaryData){ (size_t)got, bytes };
        rpc_send(forward->call, &frame);
        watch(forward);
    } else if (got == 0) {
        end(forward, NULL);
    } else if (errno != EAGAIN) {
        error_set(&error, ERROR_ABORTED, "the connection in the sandbox broke: %s",
                  strerror(errno));
        end(forward, &error);
    }
}

static void
socket_ready(void *context, int events)
{
    struct forward *forward = context;

    if ((events & POLLER_WRITE) && forward->unsent.size > 0) {
        send_inwards(forward);
        watch(forward);
    }
    if (events & POLLER_READ)
        send_outwards(forward);
}

static void
call_received(void *context, const void *message)
{
    struct forward *forward = context;
    const TcpForwardFrame *frame = message;
    struct error error;

    if (frame == NULL) {
        shutdown(forward->fd, SHUT_WR);
    } else if (frame->payload_case != TCP_FORWARD_FRAME__PAYLOAD_DATA) {
        error_invalid(&error, "data", "every message after the first must have it");
        end(forward, &error);
    } else {
        forward->unsent = (struct slice){ frame->data.data, frame->data.len };
        send_inwards(forward);
        watch(forward);
    }
}

static void
call_cancelled(void *context)
{
    end(context, &rpc_caller_gone);
}

static void
session_ended(struct tunnel *tunnel, const struct error *why)
{
    end(CONTAINER_OF(tunnel, struct forward, tunnel), why);
}

static void
begin_relay(struct forward *forward)
{
    forward->poller = poller_new(forward->fd, socket_ready, forward);
    watch(forward);
    rpc_send_headers(forward->call);
    rpc_receive(forward->call);
}

static void
dial_answered(struct link_stream *stream, const Link__Up *up, struct frame_fds *fds)
{
    struct forward *forward = CONTAINER_OF(stream, struct forward, dial);
    struct error error;

    if (link_check_dialled(up, fds, &error) < 0) {
        end(forward, &error);
        return;
    }
    forward->fd = take_fd(&fds->fd[0]);
    link_close_stream(stream);
    begin_relay(forward);
}

static void
dial_lost(struct link_stream *stream, const struct error *error)
{
    end(CONTAINER_OF(stream, struct forward, dial), error);
}

static int
dial(struct forward *forward, struct sandbox *sandbox, const TcpRelayTarget *target,
     struct error *error)
{
    Link__Dial request = LINK__DIAL__INIT;
    Link__Down down = LINK__DOWN__INIT;

    request.port = target->port;
    request.host = host_canonical(rpc_arena(forward->call), target->host, error);
    if (request.host == NULL || !host_is_loopback(request.host))
        return error_invalid(error, "init.tcp.host", "must be localhost or a loopback address");

    down.body_case = LINK__DOWN__BODY_DIAL;
    down.dial = &request;
    return link_open_stream(sandbox->link, &forward->dial, &down, NULL, error);
}

/* Another gateway needs no token to carry a request to a service: its caller could have got one. */
static int
join(struct forward *forward, const TcpForwardInit *init, struct sandbox *sandbox,
     struct error *error)
{
    const ServicesRecord *exposed = exposures_of(sandbox);
    bool may_be_visit = rpc_caller(forward->call)->is_relayed &&
                        forward->tunnel.kind == TUNNEL_TCP && text_empty(init->authorization_token);

    for (size_t i = 0; may_be_visit && i < exposed->n_services; i++) {
        const ServiceRecord *service = exposed->services[i];

        if (text_equal(service->id, init->service_id) && service->port == init->tcp->port) {
            forward->tunnel.kind = TUNNEL_SERVICE;
            return session_join_without_token(sandbox, &forward->tunnel, error);
        }
    }
    return session_join(init->authorization_token, sandbox, &forward->tunnel, error);
}

static int
start(struct forward *forward, const TcpForwardFrame *first, struct error *error)
{
    if (first->payload_case != TCP_FORWARD_FRAME__PAYLOAD_INIT)
        return error_invalid(error, "init", "the first message must have it");

    const TcpForwardInit *init = first->init;
    WorkspaceSelector scope = WORKSPACE_SELECTOR__INIT;
    scope.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
    scope.workspace = init->workspace;

    struct sandbox *sandbox = scope_ready_sandbox(
        forward->call, text_empty(init->workspace) ? NULL : &scope, init->sandbox, error);
    if (sandbox == NULL || terms_check_unseen(sandbox->record, rpc_caller(forward->call),
                                              "SSH or a forward", error) < 0)
        return -1;
    if (init->target_case == TCP_FORWARD_INIT__TARGET__NOT_SET)
        return error_invalid(error, "init.target", "must be ssh or tcp");

    bool is_ssh = init->target_case == TCP_FORWARD_INIT__TARGET_SSH;
    forward->tunnel.kind = is_ssh ? TUNNEL_SSH : TUNNEL_TCP;
    if (join(forward, init, sandbox, error) < 0)
        return -1;
    if (!is_ssh)
        return dial(forward, sandbox, init->tcp, error);

    forward->server =
        ssh_server_start(sandbox, rpc_caller(forward->call)->name, &forward->fd, error);
    if (forward->server == NULL)
        return -1;
    begin_relay(forward);
    return 0;
}

void
api_forward_tcp(struct rpc_call *call, const void *first)
{
    static const struct rpc_events events = { call_cancelled, watch, call_received };
    struct forward *forward = arena_new(rpc_arena(call), struct forward);
    struct error error;

    *forward = (struct forward){
        .call = call,
        .tunnel = { .cut = session_ended },
        .dial = { .received = dial_answered, .lost = dial_lost },
        .fd = -1,
    };
    rpc_attend(call, &events, forward);
    if (start(forward, first, &error) < 0)
        end(forward, &error);
}
