/* ExecSandbox and ExecSandboxInteractive: a call joined to a command, with back-pressure both ways.
 */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/clearance.h"
#include "gateway/audit/calls.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/command.h"
#include "gateway/sandbox/spec.h"
#include "gateway/sandbox/terms.h"
#include "policy/simple_command.h"
#include "proto/time.h"

/* As for a command whose reader has gone. */
#define STATUS_CUT 141

/* Lives in the call's arena. */
struct exec {
    struct rpc_call *call;
    const ExecSandboxRequest *request;
    Link__Down *down;
    struct audit_entry *audit;
    struct command *command;
    bool interactive;
    uint64_t output_limit; /* 0 is none */
    uint64_t output_size;
};

static void
fail(struct exec *exec, const struct error *error)
{
    command_free(exec->command);
    rpc_fail(exec->call, error);
}

static void
send_output(struct exec *exec, int fd, struct slice bytes)
{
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
}

static void
finish(struct exec *exec, uint32_t status)
{
    ExecSandboxEvent event = EXEC_SANDBOX_EVENT__INIT;
    ExecSandboxExit exit = EXEC_SANDBOX_EXIT__INIT;

    exit.exit_code = (int32_t)status;
    event.payload_case = EXEC_SANDBOX_EVENT__PAYLOAD_EXIT;
    event.exit = &exit;

    /* The caller is waiting and the supervisor is not, so the reply goes first. */
    struct command *command = exec->command;
    rpc_reply(exec->call, &event);
    command_free(command);
}

/* On stderr, because an agent reads that and may never see the call's status. */
static void
say(struct exec *exec, const char *text)
{
    const char *line = arena_printf(rpc_arena(exec->call), "nacre: %s\n", text);

    send_output(exec, STDERR_FILENO, (struct slice){ (const uint8_t *)line, strlen(line) });
}

static void
command_output(void *context, int fd, struct slice bytes)
{
    struct exec *exec = context;
    uint64_t room = exec->output_limit == 0 ? UINT64_MAX : exec->output_limit - exec->output_size;
    struct slice allowed = { bytes.data, MIN(bytes.size, room) };

    exec->output_size += allowed.size;
    audit_count_output(exec->audit, allowed.size);
    if (allowed.size > 0)
        send_output(exec, fd, allowed);

    if (allowed.size < bytes.size) {
        audit_set_exit(exec->audit, STATUS_CUT, false, true);
        say(exec,
            arena_printf(rpc_arena(exec->call),
                         "the command was ended: its output passed the limit of %" PRIu64 " bytes",
                         exec->output_limit));
        finish(exec, STATUS_CUT);
    } else if (rpc_is_congested(exec->call)) {
        command_pause_output(exec->command, true);
    }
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

    if (error != NULL) {
        fail(exec, error);
    } else {
        audit_set_exit(exec->audit, ending->code, ending->timed_out, false);
        finish(exec, ending->code);
    }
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
        audit_count_input(exec->audit, (struct slice){ input->stdin.data, input->stdin.len });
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
    exec->timeout_ms = terms_timeout_ms(
        sandbox->record, (uint64_t)duration_to_ms(request->execution_timeout), request->tty);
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
run(struct exec *exec, struct sandbox *sandbox)
{
    static const struct command_events command_events = { command_output, command_took_input,
                                                          command_ended };
    static const struct rpc_events call_events = { call_cancelled, call_drained, call_received };
    struct error error;

    audit_save(exec->audit);
    exec->command = command_start(sandbox->link, exec->down, &command_events, exec, &error);
    if (exec->command == NULL) {
        rpc_fail(exec->call, &error);
        return;
    }

    exec->output_limit = terms_output_bytes(sandbox->record, exec->request->tty);
    rpc_attend(exec->call, &call_events, exec);
    feed(exec, exec->request->stdin);
    if (!exec->interactive)
        command_end_input(exec->command);
}

static void
decided(void *context, struct sandbox *sandbox, const Approval *decision)
{
    struct exec *exec = context;
    struct arena *arena = rpc_arena(exec->call);
    const char *refusal = hold_refusal(decision, arena);

    audit_set_decision(exec->audit, decision);
    if (refusal != NULL) {
        audit_set_exit(exec->audit, HOLD_STATUS_REJECTED, false, false);
        say(exec, refusal);
        finish(exec, HOLD_STATUS_REJECTED);
        return;
    }

    /* Or the caller would take the result for that of its own command. */
    if (hold_apply_edit(decision, exec->down->exec))
        say(exec, arena_printf(arena, "%s changed the command to: %s", decision->decider,
                               simple_command_quote(decision->edited_command,
                                                    decision->n_edited_command, arena)));
    run(exec, sandbox);
}

static void
seek_approval(struct exec *exec, struct sandbox *sandbox)
{
    const Link__Exec *wanted = exec->down->exec;
    const struct slice input = { exec->request->stdin.data, exec->request->stdin.len };
    const char *pattern = hold_find_pattern(sandbox, wanted, input, exec->interactive);

    if (pattern != NULL) {
        audit_set_pattern(exec->audit, pattern);
        run(exec, sandbox);
        return;
    }

    HeldCommand *held =
        hold_describe(sandbox, wanted, rpc_caller(exec->call)->name, rpc_arena(exec->call));
    held->stdin = exec->request->stdin;
    held->streamed = exec->interactive;
    clearance_await(exec->call, sandbox, held, decided, exec);
}

static void
start(struct rpc_call *call, const ExecSandboxRequest *request, bool interactive)
{
    struct exec *exec = arena_new(rpc_arena(call), struct exec);
    struct sandbox *sandbox = NULL;
    struct error error;

    if (check_request(request, &error) == 0)
        sandbox = scope_ready_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (sandbox == NULL) {
        rpc_fail(call, &error);
        return;
    }

    *exec = (struct exec){
        .call = call,
        .request = request,
        .down = translate(request, sandbox, interactive, rpc_arena(call)),
        .audit = audit_entry_of(call),
        .interactive = interactive,
    };
    audit_set_command(exec->audit, sandbox, exec->down->exec);
    audit_count_input(exec->audit, (struct slice){ request->stdin.data, request->stdin.len });

    if (interactive &&
        terms_check_unseen(sandbox->record, rpc_caller(call), "streamed input", &error) < 0)
        rpc_fail(call, &error);
    else if (terms_of(sandbox->record)->require_approval)
        seek_approval(exec, sandbox);
    else
        run(exec, sandbox);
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
