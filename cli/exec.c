#include "cli/exec.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/text.h"
#include "cli/input.h"
#include "cli/sandbox.h"
#include "cli/sink.h"
#include "cli/terminal.h"

#define INPUT_CHUNK (128 * KIB)
#define STATUS_SIGNALLED 128
#define STATUS_HIGHEST 255

/* Only the sandbox knows whether its image has bash. */
#define LOGIN_SHELL "command -v bash >/dev/null && exec bash -l; exec sh -l"

enum {
    SLOT_INPUT,
    SLOT_OUTPUT,
    SLOT_RESIZE,
    SLOTS
};

struct relay {
    struct connection *connection;
    struct call *call;
    bool input_open;
    bool wants_raw;
    bool may_be_held; /* for approval: until the first event, Ctrl-C must still reach us */
    int resize_fd;

    struct sink output;
    struct sink errors;
    struct sink *stalled; /* no event is taken until this drains, which keeps the two in order */

    int status; /* -1 until the exit event */
};

bool
exec_wants_tty(const struct context *context)
{
    if (options_has(&context->options, "tty"))
        return true;
    return !options_has(&context->options, "no-tty") && isatty(STDIN_FILENO) &&
           isatty(STDOUT_FILENO) && !terminal_in_background();
}

ExecSandboxRequest *
exec_request(struct context *context, const char *sandbox, struct strings command)
{
    static const char *shell[] = { "sh", "-c", LOGIN_SHELL };
    ExecSandboxRequest *request = wire_new(&context->arena, &exec_sandbox_request__descriptor);
    const char *kind = getenv("TERM");

    request->workspace_scope = context_scope(context);
    request->sandbox = sandbox;
    request->command = command.count > 0 ? command.items : shell;
    request->n_command = command.count > 0 ? command.count : COUNT(shell);
    request->tty = exec_wants_tty(context);

    if (request->tty && !text_empty(kind))
        MAP_PUT(&context->arena, request, environment, "TERM", kind);
    return request;
}

static void
close_input(struct relay *relay)
{
    relay->input_open = false;
    call_half_close(relay->call);
}

static int
send_input(struct relay *relay, struct error *error)
{
    uint8_t data[INPUT_CHUNK];
    ssize_t size = read(STDIN_FILENO, data, sizeof data);

    if (size > 0) {
        ExecSandboxInput input = EXEC_SANDBOX_INPUT__INIT;

        input.payload_case = EXEC_SANDBOX_INPUT__PAYLOAD_STDIN;
        input.stdin = (ProtobufCBinaryData){ (size_t)size, data };
        call_send(relay->call, &input);
    } else if (size == 0 || errno == EBADF) {
        /* nohup(1) says "no input" with a descriptor that is open only for writing. */
        close_input(relay);
    } else if (errno != EAGAIN && errno != EINTR) {
        return error_errno(error, "cannot read the input");
    }
    return 0;
}

static void
send_size(struct relay *relay)
{
    struct signalfd_siginfo signal;

    if (read(relay->resize_fd, &signal, sizeof signal) < 0)
        return;

    struct winsize size = terminal_size();
    ExecSandboxWindowResize resize = EXEC_SANDBOX_WINDOW_RESIZE__INIT;
    ExecSandboxInput input = EXEC_SANDBOX_INPUT__INIT;

    resize.cols = size.ws_col;
    resize.rows = size.ws_row;
    input.payload_case = EXEC_SANDBOX_INPUT__PAYLOAD_RESIZE;
    input.resize = &resize;
    call_send(relay->call, &input);
}

/* `result` is that of a write to the sink. */
static int
check_sink(struct relay *relay, struct sink *sink, int result, struct error *error)
{
    relay->stalled = sink->pending.size > 0 ? sink : NULL;

    if (result < 0 && errno != EPIPE)
        return error_errno(error, "cannot write the output");
    if (result < 0)
        relay->status = STATUS_SIGNALLED + SIGPIPE;
    return 0;
}

static int
write_output(struct relay *relay, struct sink *sink, ProtobufCBinaryData bytes, struct error *error)
{
    return check_sink(relay, sink, sink_write(sink, bytes.data, bytes.len), error);
}

static int
take_event(struct relay *relay, const ExecSandboxEvent *event, struct error *error)
{
    switch (event->payload_case) {
    case EXEC_SANDBOX_EVENT__PAYLOAD_STDOUT:
        return write_output(relay, &relay->output, event->stdout->data, error);
    case EXEC_SANDBOX_EVENT__PAYLOAD_STDERR:
        return write_output(relay, &relay->errors, event->stderr->data, error);
    case EXEC_SANDBOX_EVENT__PAYLOAD_EXIT:
        /* A status such as 256 must not wrap round to success. */
        relay->status = (int)MIN((uint32_t)event->exit->exit_code, STATUS_HIGHEST);
        return 0;
    default:
        return 0;
    }
}

static int
wait_for_work(struct relay *relay, struct error *error)
{
    bool has_room = call_has_room(relay->call);
    struct pollfd fds[SLOTS] = {
        [SLOT_INPUT] = { has_room && relay->input_open ? STDIN_FILENO : -1, POLLIN, 0 },
        [SLOT_OUTPUT] = { relay->stalled != NULL ? relay->stalled->fd : -1, POLLOUT, 0 },
        [SLOT_RESIZE] = { has_room ? relay->resize_fd : -1, POLLIN, 0 },
    };

    if (connection_wait(relay->connection, fds, SLOTS, -1, error) < 0)
        return -1;

    if (fds[SLOT_RESIZE].revents != 0)
        send_size(relay);
    if (fds[SLOT_INPUT].revents != 0 && send_input(relay, error) < 0)
        return -1;
    if (fds[SLOT_OUTPUT].revents != 0 && relay->stalled != NULL)
        return check_sink(relay, relay->stalled, sink_flush(relay->stalled), error);
    return 0;
}

static int
take_terminal(struct relay *relay, struct error *error)
{
    relay->may_be_held = false;
    terminal_restore();
    return relay->wants_raw ? terminal_make_raw(error) : 0;
}

static int
step(struct relay *relay, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    ExecSandboxEvent *event;

    switch (relay->stalled != NULL ? CALL_WAITING : call_poll(relay->call, &arena, &event, error)) {
    case CALL_MESSAGE:
        if (relay->may_be_held && take_terminal(relay, error) < 0)
            return -1;
        return take_event(relay, event, error);
    case CALL_WAITING:
        return wait_for_work(relay, error);
    case CALL_ENDED:
        return error_set(error, ERROR_INTERNAL, "the gateway did not say how the command ended");
    default:
        return -1;
    }
}

static int
start(struct relay *relay, ExecSandboxRequest *request, bool streams, struct error *error)
{
    /* Reading the terminal would stop a background job, and take keys meant for the shell. */
    relay->input_open = streams && !terminal_in_background();

    if (request->tty) {
        if (streams && (relay->resize_fd = terminal_watch_size(error)) < 0)
            return -1;
        relay->wants_raw = relay->input_open && isatty(STDIN_FILENO);

        struct winsize size = terminal_size();
        request->cols = size.ws_col;
        request->rows = size.ws_row;
    }

    if (!relay->may_be_held && take_terminal(relay, error) < 0)
        return -1;
    if (relay->may_be_held && terminal_is_capable(STDERR_FILENO))
        terminal_show_status("This may wait for approval: see `openshell approval list`");

    ExecSandboxInput input = EXEC_SANDBOX_INPUT__INIT;
    input.payload_case = EXEC_SANDBOX_INPUT__PAYLOAD_START;
    input.start = request;
    relay->call = call_start(relay->connection,
                             streams ? OPENSHELL(ExecSandboxInteractive, exec_sandbox_event)
                                     : OPENSHELL(ExecSandbox, exec_sandbox_event),
                             CALL_NO_DEADLINE);
    call_send(relay->call, streams ? &input.base : &request->base);
    if (!relay->input_open)
        close_input(relay);
    return 0;
}

/* `relay` has its connection, and is otherwise new. */
static int
run(struct relay relay, ExecSandboxRequest *request, bool streams, struct error *error)
{
    (void)fflush(stdout);
    sink_open(&relay.output, STDOUT_FILENO);
    sink_open(&relay.errors, STDERR_FILENO);

    int result = start(&relay, request, streams, error);
    while (result == 0 && relay.status < 0)
        result = step(&relay, error);

    terminal_restore();
    call_free(&relay.call);
    close_fd(&relay.resize_fd);
    sink_close(&relay.output);
    sink_close(&relay.errors);
    return result < 0 ? -1 : relay.status;
}

int
exec_run(struct context *context, ExecSandboxRequest *request, struct error *error)
{
    struct connection *connection = context_connect(context, error);
    enum input_plan plan = connection ? input_prepare(context, request, error) : INPUT_FAILED;

    if (plan == INPUT_FAILED)
        return -1;

    const struct relay relay = { .connection = connection,
                                 .may_be_held = plan == INPUT_OPTIONAL,
                                 .resize_fd = -1,
                                 .status = -1 };
    int status = run(relay, request, plan != INPUT_WHOLE, error);

    /* Only an admin may type to a command that needed approval. */
    if (status < 0 && error->code == ERROR_PERMISSION_DENIED && plan == INPUT_OPTIONAL &&
        context->options.trailing.count > 0) {
        request->tty = options_has(&context->options, "tty");
        status = run(relay, request, false, error);
    }
    return status < 0 ? sandbox_advise(request->sandbox, error) : status;
}
