#include "cli/editor.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>

#include "base/text.h"
#include "cli/sandbox.h"
#include "cli/ssh_config.h"

static const struct {
    const char *name;
    const char *program;
} editors[] = {
    { "vscode", "code" },
    { "cursor", "cursor" },
};

static const char *
program_of(const char *name)
{
    for (size_t i = 0; i < COUNT(editors); i++) {
        if (text_equal(name, editors[i].name))
            return editors[i].program;
    }
    return NULL;
}

int
editor_check(struct context *context, struct error *error)
{
    const char *name = options_get(&context->options, "editor");

    if (name != NULL && program_of(name) == NULL)
        return context_misuse(context, error, "--editor must be vscode or cursor");
    return 0;
}

static int
read_output(struct call *call, struct buffer *output, struct error *error)
{
    call_half_close(call);
    for (;;) {
        cleanup_arena struct arena arena = { 0 };
        ExecSandboxEvent *event;
        enum call_state state = call_receive(call, &arena, &event, error);

        if (state != CALL_MESSAGE)
            return state;
        if (event->payload_case == EXEC_SANDBOX_EVENT__PAYLOAD_STDOUT)
            buffer_append_capped(output, event->stdout->data.data, event->stdout->data.len,
                                 PATH_MAX);
    }
}

static const char *
find_working_folder(struct context *context, const char *sandbox, struct error *error)
{
    ExecSandboxRequest request = EXEC_SANDBOX_REQUEST__INIT;
    cleanup_buffer struct buffer output = { 0 };
    const char *command[] = { "pwd" };

    request.workspace_scope = context_scope(context);
    request.sandbox = sandbox;
    request.command = command;
    request.n_command = COUNT(command);
    cleanup_call struct call *call = context_start(
        context, OPENSHELL(ExecSandbox, exec_sandbox_event), &request, CONTEXT_QUICK_MS, error);
    if (call == NULL || read_output(call, &output, error) < 0) {
        sandbox_advise(sandbox, error);
        return NULL;
    }

    /* The sandbox chooses this text, and must not get a flag past the editor. */
    const char *text = buffer_text(&output);
    if (text[0] == '/')
        return arena_copy(&context->arena, text, strcspn(text, "\n"));

    error_set(error, ERROR_FAILED_PRECONDITION, "`pwd` does not work in sandbox '%s'", sandbox);
    return NULL;
}

static int
launch(const char *const *arguments, struct error *error)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;

    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int number =
        posix_spawnp(&pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);

    errno = number;
    if (number == ENOENT)
        return error_set(error, ERROR_NOT_FOUND, "%s is not installed, or not in PATH",
                         arguments[0]);
    return number == 0 ? 0 : error_errno(error, "cannot run %s", arguments[0]);
}

int
editor_open(struct context *context, const char *sandbox, struct error *error)
{
    const char *program = program_of(options_get(&context->options, "editor"));
    const char *folder = find_working_folder(context, sandbox, error);
    struct ssh_host host;

    if (folder == NULL || ssh_config_describe(context, sandbox, &host, error) < 0 ||
        ssh_config_install(context, &host, error) < 0)
        return -1;

    const char *remote = arena_printf(&context->arena, "ssh-remote+%s", host.alias);
    if (launch((const char *const[]){ program, "--remote", remote, folder, NULL }, error) < 0)
        return -1;

    output_done(stderr, "Opened %s for sandbox %s", program, sandbox);
    return 0;
}
