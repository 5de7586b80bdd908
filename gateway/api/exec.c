/* ExecSandbox and ExecSandboxInteractive: a call joined to a command, with back-pressure both ways.
 */
#include <limits.h>
#include <string.h>

#include "gateway/api/api.h"
#include "gateway/api/scope.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/command.h"
#include "gateway/sandbox/spec.h"
#include "proto/time.h"

/* Lives in the call's arena. */
struct exec {
    struct rpc_call *call;
    struct command *command;
    bool interactive;
};

static void
fail(struct exec *exec, const struct error *error)
{
    command_free(exec->command);
    rpc_fail(exec->call, error);
}

static void
command_output(void *context, int fd, struct slice bytes)
{
    struct exec *exec = context;
    ProtobufCBinaryData data = { bytes.size, (uint8_t *)bytes.data };
    ExecSandboxEvent event = EXEC_SANDBOX_EVENT__INIT;
    ExecSandboxStdout out = EXEC_SANDBOX_STDOUT__INIT;
    ExecSandboxStderr err = EXEC_SANDBOX_STDERR__INIT;

    out.data = err.data = data;
    if (fd == STDOUT_FILENO) {
        event.payload_case = EXEC_SANDBOX_EVENT__PAYLOAD_STDOUT;
        event.stdout = &out;
    } else {
        event.payload_case = EXEC_SANDBOX_EVENT__PAYLOAD_STDERR;
        event.stderr = &err;
    }

    rpc_send(exec->call, &event);
    if (rpc_is_congested(exec->call))
        command_pause_output(exec->command, true);
}

static void
command_took_input(void *context)
{
    struct exec *exec = context;

    if (exec->interactive)
        rpc_receive(exec->call);
}

static void
command_ended(void *context, const Link__Exit *ending, const struct error *error)
{
    struct exec *exec = context;
    ExecSandboxEvent event = EXEC_SANDBOX_EVENT__INIT;
    ExecSandboxExit exit = EXEC_SANDBOX_EXIT__INIT;

    if (error != NULL) {
        fail(exec, error);
        return;
    }

    exit.exit_code = (int32_t)ending->code;
    event.payload_case = EXEC_SANDBOX_EVENT__PAYLOAD_EXIT;
    event.exit = &exit;

    /* The caller is waiting and the supervisor is not, so the reply goes first. */
    struct command *command = exec->command;
    rpc_reply(exec->call, &event);
    command_free(command);
}

static void
call_cancelled(void *context)
{
    fail(context, &rpc_caller_gone);
}

static void
call_drained(void *context)
{
    struct exec *exec = context;

    command_pause_output(exec->command, false);
}

/* An interactive call is asked for its next message only once the command has taken this one. */
static void
feed(struct exec *exec, ProtobufCBinaryData bytes)
{
    if (bytes.len > 0)
        command_write(exec->command, (struct slice){ bytes.data, bytes.len });
    else
        command_took_input(exec);
}

static void
call_received(void *context, const void *message)
{
    struct exec *exec = context;
    const ExecSandboxInput *input = message;
    struct error error;

    if (input == NULL) {
        command_end_input(exec->command);
    } else if (input->payload_case == EXEC_SANDBOX_INPUT__PAYLOAD_STDIN) {
        feed(exec, input->stdin);
    } else if (input->payload_case == EXEC_SANDBOX_INPUT__PAYLOAD_START) {
        error_invalid(&error, "start", "only the first message may have it");
        fail(exec, &error);
    } else {
        if (input->payload_case == EXEC_SANDBOX_INPUT__PAYLOAD_RESIZE)
            command_resize(exec->command, input->resize->cols, input->resize->rows);
        rpc_receive(exec->call);
    }
}

static int
check_request(const ExecSandboxRequest *request, struct error *error)
{
    if (strlen(request->workdir) >= PATH_MAX)
        return error_invalid(error, "workdir", "longer than %d bytes", PATH_MAX - 1);
    if (duration_to_ms(request->execution_timeout) < 0)
        return error_invalid(error, "execution_timeout", "must not be negative");
    if (spec_check_command("command", request->command, request->n_command, error) < 0)
        return -1;
    return spec_check_environment("environment", MAP_ENTRIES(request, environment),
                                  request->n_environment, error);
}

static Link__Down *
translate(const ExecSandboxRequest *request, const struct sandbox *sandbox, bool interactive,
          struct arena *arena)
{
    Link__Down *down = wire_new(arena, &link__down__descriptor);
    Link__Exec *exec = wire_new(arena, &link__exec__descriptor);
    struct strings environment = { 0 };

    spec_add_environment(&environment, arena, MAP_ENTRIES(request, environment),
                         request->n_environment);
    exec->environment = environment.items;
    exec->n_environment = environment.count;
    exec->command = request->command;
    exec->n_command = request->n_command;
    exec->workdir = request->workdir;
    exec->timeout_ms = (uint64_t)duration_to_ms(request->execution_timeout);
    exec->no_login = request->no_login_shell;
    exec->hold_input = interactive || request->stdin.len > 0;
    grant_add_placeholders(sandbox, exec, arena);

    if (request->tty) {
        exec->terminal = wire_new(arena, &link__resize__descriptor);
        exec->terminal->columns = request->cols;
        exec->terminal->rows = request->rows;
    }

    down->body_case = LINK__DOWN__BODY_EXEC;
    down->exec = exec;
    return down;
}

static void
start(struct rpc_call *call, const ExecSandboxRequest *request, bool interactive)
{
    static const struct command_events command_events = { command_output, command_took_input,
                                                          command_ended };
    static const struct rpc_events call_events = { call_cancelled, call_drained, call_received };
    struct exec *exec = arena_new(rpc_arena(call), struct exec);
    struct sandbox *sandbox = NULL;
    struct error error;

    *exec = (struct exec){ .call = call, .interactive = interactive };
    if (check_request(request, &error) == 0)
        sandbox = scope_ready_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (sandbox != NULL)
        exec->command =
            command_start(sandbox->link, translate(request, sandbox, interactive, rpc_arena(call)),
                          &command_events, exec, &error);
    if (exec->command == NULL) {
        rpc_fail(call, &error);
        return;
    }

    rpc_attend(call, &call_events, exec);
    feed(exec, request->stdin);
    if (!interactive)
        command_end_input(exec->command);
}

void
api_exec_sandbox(struct rpc_call *call, const void *request)
{
    start(call, request, false);
}

void
api_exec_sandbox_interactive(struct rpc_call *call, const void *message)
{
    const ExecSandboxInput *input = message;
    struct error error;

    if (input->payload_case != EXEC_SANDBOX_INPUT__PAYLOAD_START) {
        error_invalid(&error, "start", "the first message must have it");
        rpc_fail(call, &error);
        return;
    }

    /* Some clients send no input until they have the headers. */
    rpc_send_headers(call);
    start(call, input->start, true);
}
