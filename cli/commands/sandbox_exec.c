#include "base/number.h"
#include "cli/command.h"
#include "cli/editor.h"
#include "cli/exec.h"
#include "cli/sandbox.h"

static int
read_flags(struct context *context, ExecSandboxRequest *request, struct error *error)
{
    const char *workdir = options_get(&context->options, "workdir");
    const char *timeout = options_get(&context->options, "timeout");
    uint64_t timeout_ms = 0;

    if (timeout != NULL && number_parse_duration(timeout, &timeout_ms, error) < 0)
        return context_misuse(context, error, "--timeout: %s", error->message);

    if (timeout_ms > 0)
        request->execution_timeout =
            duration_from_ms(&context->arena, (int64_t)MIN(timeout_ms, INT64_MAX));
    if (workdir != NULL)
        request->workdir = workdir;
    return context_pairs(context, "env", &request->base, "environment", error);
}

static int
run_in(struct context *context, const char *given, struct error *error)
{
    const char *name = sandbox_choose(context, given, error);
    if (name == NULL)
        return -1;

    ExecSandboxRequest *request = exec_request(context, name, context->options.trailing);
    if (read_flags(context, request, error) < 0)
        return -1;

    int status = exec_run(context, request, error);
    if (status >= 0)
        sandbox_remember(context, name);
    return status;
}

static int
run_exec(struct context *context, struct error *error)
{
    return run_in(context, options_get(&context->options, "name"), error);
}

static int
run_connect(struct context *context, struct error *error)
{
    if (!options_has(&context->options, "editor"))
        return run_in(context, context_operand(context, 0), error);
    if (editor_check(context, error) < 0)
        return -1;

    const char *name = sandbox_choose(context, context_operand(context, 0), error);
    return name == NULL ? -1 : editor_open(context, name, error);
}

static const struct flag exec_flags[] = {
    { "name", 'n', "SANDBOX", NULL, "The sandbox; by default, the one last used" },
    { "workdir", 0, "FOLDER", NULL, "Where in the sandbox to run it" },
    { "env", 0, "KEY=VALUE", NULL, "Set a variable; may be repeated" },
    { "timeout", 0, "DURATION", NULL, "End it, with status 124, after 30 (seconds) or 5m" },
    { "tty", 0, NULL, NULL, "Give it a terminal even if you are not at one" },
    { "no-tty", 0, NULL, NULL, "Give it no terminal" },
    { 0 },
};

const struct command sandbox_exec_command = {
    .name = "exec",
    .summary = "Run a command in a sandbox",
    .details = "The command gets your input and output, and its exit status becomes this one's.\n"
               "No shell reads its arguments: for pipes and the like, run sh -c '...'.\n",
    .examples = TEXTS("sandbox exec -n work -- ls -l /sandbox",
                      "sandbox exec -n work --timeout 60 -- python3 - < script.py"),
    .trailing = TRAILING_REQUIRED,
    .flags = exec_flags,
    .conflicts = TEXTS("tty no-tty"),
    .run = run_exec,
};

static const struct flag connect_flags[] = {
    EDITOR_FLAG,
    { 0 },
};

const struct command sandbox_connect_command = {
    .name = "connect",
    .summary = "Open a shell in a sandbox",
    .examples = TEXTS("sandbox connect work", "sandbox connect work --editor vscode"),
    .operands = "[SANDBOX]",
    .flags = connect_flags,
    .run = run_connect,
};
