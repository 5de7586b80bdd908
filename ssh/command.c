#include "ssh/command.h"

#include <signal.h>

#include "base/text.h"
#include "proto/wire.h"
#include "ssh/channel.h"

#define MAX_ENVIRONMENT (128 * KIB)
#define MAX_COMMAND (128 * KIB - 1)

/* What libssh's callbacks return. */
enum {
    GRANTED,
    REFUSED
};

static bool
is_text(const char *bytes)
{
    return text_is_utf8(bytes, strlen(bytes));
}

static int
add_variable(struct command *command, const char *name, const char *value)
{
    if (command->started || command->arena.size + strlen(name) + strlen(value) > MAX_ENVIRONMENT)
        return REFUSED;
    if (text_empty(name) || strchr(name, '=') != NULL || !is_text(name) || !is_text(value))
        return REFUSED;

    strings_add(&command->environment, &command->arena,
                arena_printf(&command->arena, "%s=%s", name, value));
    return GRANTED;
}

static int
on_variable(UNUSED ssh_session session, UNUSED ssh_channel ssh, const char *name, const char *value,
            void *context)
{
    struct command *command = &((struct channel *)context)->command;

    if (text_equal(name, "OPENSHELL_MAIN_READ_ONLY")) {
        command->read_only = text_equal(value, "1");
        return GRANTED;
    }
    return text_after(name, "OPENSHELL_") != NULL ? REFUSED : add_variable(command, name, value);
}

static int
on_resize(UNUSED ssh_session session, UNUSED ssh_channel ssh, int columns, int rows,
          UNUSED int width, UNUSED int height, void *context)
{
    struct channel *channel = context;
    Link__Resize *size = channel->command.terminal;

    if (size == NULL)
        return REFUSED;

    size->columns = (uint32_t)columns;
    size->rows = (uint32_t)rows;
    if (channel->command.started)
        gateway_send(channel->stream, LINK__DOWN__BODY_RESIZE, size, NULL);
    return GRANTED;
}

static int
on_terminal(ssh_session session, ssh_channel ssh, const char *kind, int columns, int rows,
            int width, int height, void *context)
{
    struct command *command = &((struct channel *)context)->command;

    if (command->started || command->terminal != NULL)
        return REFUSED;

    if (!text_empty(kind))
        (void)add_variable(command, "TERM", kind);
    command->terminal = wire_new(&command->arena, &link__resize__descriptor);
    return on_resize(session, ssh, columns, rows, width, height, context);
}

static void
on_signal(UNUSED ssh_session session, UNUSED ssh_channel ssh, const char *name, void *context)
{
    const struct channel *channel = context;
    Link__Signal request = LINK__SIGNAL__INIT;

    for (int number = 1; number <= SIGSYS; number++) {
        request.number = (uint32_t)number;
        if (text_equal(name, sigabbrev_np(number)))
            gateway_send(channel->stream, LINK__DOWN__BODY_SIGNAL, &request, NULL);
    }
}

/* A channel runs one thing in its life. */
static bool
claim(struct channel *channel)
{
    bool was_free = !channel->command.started;

    channel->command.started = true;
    return was_free;
}

/* With no script, the shell reads its input. */
static int
run_shell(struct channel *channel, const char *script, bool attach)
{
    const struct command *command = &channel->command;
    const char *words[] = { "sh", script == NULL ? "-l" : "-c", script };
    Link__Exec exec = LINK__EXEC__INIT;

    if (!claim(channel))
        return REFUSED;

    exec.command = words;
    exec.n_command = script == NULL ? 2 : 3;
    exec.in_shell = true;
    exec.environment = command->environment.items;
    exec.n_environment = command->environment.count;
    exec.terminal = command->terminal;
    exec.hold_input = true;
    exec.attach = attach;
    exec.attach_read_only = command->read_only;

    if (script != NULL && (strlen(script) > MAX_COMMAND || !is_text(script)))
        channel_fail(channel, "a command must be UTF-8 and under 128 KiB; send others on stdin");
    else
        channel_start(channel, LINK__DOWN__BODY_EXEC, &exec);
    return GRANTED;
}

static int
on_shell(UNUSED ssh_session session, UNUSED ssh_channel ssh, void *context)
{
    return run_shell(context, NULL, false);
}

static int
on_exec(UNUSED ssh_session session, UNUSED ssh_channel ssh, const char *script, void *context)
{
    return run_shell(context, script, false);
}

static int
on_subsystem(UNUSED ssh_session session, UNUSED ssh_channel ssh, const char *name, void *context)
{
    Link__Files files = LINK__FILES__INIT;

    if (text_equal(name, "openshell-main"))
        return run_shell(context, NULL, true);
    if (!text_equal(name, "sftp") || !claim(context))
        return REFUSED;

    files.operation = LINK__FILES__OPERATION__SFTP;
    channel_start(context, LINK__DOWN__BODY_FILES, &files);
    return GRANTED;
}

void
command_await(struct channel *channel)
{
    struct ssh_channel_callbacks_struct *callbacks = &channel->callbacks;

    callbacks->channel_env_request_function = on_variable;
    callbacks->channel_pty_request_function = on_terminal;
    callbacks->channel_pty_window_change_function = on_resize;
    callbacks->channel_signal_function = on_signal;
    callbacks->channel_shell_request_function = on_shell;
    callbacks->channel_exec_request_function = on_exec;
    callbacks->channel_subsystem_request_function = on_subsystem;
}
