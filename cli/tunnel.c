#include "cli/tunnel.h"

#include "cli/sink.h"

#define CHUNK (128 * KIB)

enum {
    SLOT_INPUT,
    SLOT_OUTPUT
};

struct tunnel {
    struct connection *connection;
    const struct tunnel_target *target;
    const char *workspace;
    struct call *call; /* CreateSshSession, and then ForwardTcp */
    bool has_session;

    int input;
    struct sink output;
};

struct tunnel *
tunnel_open(struct context *context, const struct tunnel_target *target, int input, int output)
{
    CreateSshSessionRequest request = CREATE_SSH_SESSION_REQUEST__INIT;
    WorkspaceSelector scope = WORKSPACE_SELECTOR__INIT;
    struct tunnel *tunnel = xmalloc(sizeof(*tunnel));

    *tunnel = (struct tunnel){
        .connection = context->connection,
        .target = target,
        .workspace = context_workspace(context),
        .call =
            call_start(context->connection,
                       OPENSHELL(CreateSshSession, create_ssh_session_response), CONTEXT_QUICK_MS),
        .input = input,
    };
    sink_open(&tunnel->output, output);

    scope.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
    scope.workspace = tunnel->workspace;
    request.workspace_scope = &scope;
    request.sandbox = target->sandbox;
    call_send(tunnel->call, &request);
    call_half_close(tunnel->call);
    return tunnel;
}

static void
begin_stream(struct tunnel *tunnel, const CreateSshSessionResponse *session)
{
    TcpForwardFrame frame = TCP_FORWARD_FRAME__INIT;
    TcpForwardInit init = TCP_FORWARD_INIT__INIT;
    SshRelayTarget ssh = SSH_RELAY_TARGET__INIT;
    TcpRelayTarget tcp = TCP_RELAY_TARGET__INIT;

    init.sandbox = tunnel->target->sandbox;
    init.workspace = tunnel->workspace;
    init.authorization_token = session->token;
    if (tunnel->target->host == NULL) {
        init.target_case = TCP_FORWARD_INIT__TARGET_SSH;
        init.ssh = &ssh;
    } else {
        tcp.host = tunnel->target->host;
        tcp.port = tunnel->target->port;
        init.target_case = TCP_FORWARD_INIT__TARGET_TCP;
        init.tcp = &tcp;
    }
    frame.payload_case = TCP_FORWARD_FRAME__PAYLOAD_INIT;
    frame.init = &init;

    call_free(&tunnel->call);
    tunnel->call =
        call_start(tunnel->connection, OPENSHELL(ForwardTcp, tcp_forward_frame), CALL_NO_DEADLINE);
    tunnel->has_session = true;
    call_send(tunnel->call, &frame);
}

static int
send_input(struct tunnel *tunnel, struct error *error)
{
    TcpForwardFrame frame = TCP_FORWARD_FRAME__INIT;
    uint8_t data[CHUNK];
    ssize_t size = read(tunnel->input, data, sizeof data);

    if (size > 0) {
        frame.payload_case = TCP_FORWARD_FRAME__PAYLOAD_DATA;
        frame.data = (ProtobufCBinaryData){ (size_t)size, data };
        call_send(tunnel->call, &frame);
    } else if (size == 0) {
        call_half_close(tunnel->call);
    } else if (errno != EAGAIN && errno != EINTR) {
        return error_errno(error, "cannot read from the local end");
    }
    return 0;
}

static enum call_state
take_message(struct tunnel *tunnel, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    void *message;

    if (tunnel->output.pending.size > 0)
        return CALL_WAITING;

    enum call_state state = call_poll(tunnel->call, &arena, &message, error);
    if (state != CALL_MESSAGE)
        return state;

    const TcpForwardFrame *frame = message;
    if (!tunnel->has_session)
        begin_stream(tunnel, message);
    else if (frame->payload_case == TCP_FORWARD_FRAME__PAYLOAD_DATA &&
             sink_write(&tunnel->output, frame->data.data, frame->data.len) < 0)
        return error_errno(error, "cannot write to the local end");
    return CALL_MESSAGE;
}

enum call_state
tunnel_step(struct tunnel *tunnel, struct pollfd fds[TUNNEL_FDS], struct error *error)
{
    enum call_state state;

    if (fds[SLOT_INPUT].revents != 0 && send_input(tunnel, error) < 0)
        return CALL_FAILED;
    if (fds[SLOT_OUTPUT].revents != 0 && sink_flush(&tunnel->output) < 0)
        return error_errno(error, "cannot write to the local end");

    while ((state = take_message(tunnel, error)) == CALL_MESSAGE)
        continue;

    /* A call that is half closed has no room. */
    bool is_stalled = tunnel->output.pending.size > 0;
    fds[SLOT_INPUT] =
        (struct pollfd){ call_has_room(tunnel->call) ? tunnel->input : -1, POLLIN, 0 };
    fds[SLOT_OUTPUT] = (struct pollfd){ is_stalled ? tunnel->output.fd : -1, POLLOUT, 0 };
    return state;
}

void
tunnel_free(struct tunnel *tunnel)
{
    call_free(&tunnel->call);
    sink_close(&tunnel->output);
    free(tunnel);
}
