#include "cli/sandbox.h"

#include "base/text.h"
#include "cli/command.h"

struct change {
    SandboxPhase wanted;
    const char *doing;
    const char *done;
};

static int
change_phase(struct context *context, struct method method, const void *request, const char *name,
             struct change change, struct error *error)
{
    cleanup_call struct call *call =
        context_start(context, method, request, CONTEXT_SLOW_MS, error);
    if (call == NULL)
        return -1;

    const char *activity = arena_printf(&context->arena, "%s %s", change.doing, name);
    Sandbox *sandbox =
        sandbox_of_reply(context, context_finish(context, call, activity, error), error);
    if (sandbox == NULL || sandbox_await(context, sandbox, change.wanted, error) == NULL)
        return sandbox_advise(name, error);

    output_done(stdout, "%s sandbox %s", change.done, name);
    return 0;
}

static int
run_stop(struct context *context, struct error *error)
{
    const struct change change = { SANDBOX_PHASE__SANDBOX_PHASE_STOPPED, "Stopping", "Stopped" };
    StopSandboxRequest request = STOP_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL)
        return -1;
    return change_phase(context, OPENSHELL(StopSandbox, sandbox_response), &request, request.name,
                        change, error);
}

static int
run_start(struct context *context, struct error *error)
{
    const struct change change = { SANDBOX_PHASE__SANDBOX_PHASE_READY, "Starting", "Started" };
    StartSandboxRequest request = START_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL)
        return -1;
    return change_phase(context, OPENSHELL(StartSandbox, sandbox_response), &request, request.name,
                        change, error);
}

static int
run_suspend(struct context *context, struct error *error)
{
    const struct change change = { SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDED, "Suspending",
                                   "Suspended" };
    SuspendSandboxRequest request = SUSPEND_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL)
        return -1;
    return change_phase(context, OPENSHELL(SuspendSandbox, sandbox_response), &request,
                        request.name, change, error);
}

static int
run_resume(struct context *context, struct error *error)
{
    const struct change change = { SANDBOX_PHASE__SANDBOX_PHASE_READY, "Resuming", "Resumed" };
    ResumeSandboxRequest request = RESUME_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL)
        return -1;
    return change_phase(context, OPENSHELL(ResumeSandbox, sandbox_response), &request, request.name,
                        change, error);
}

static int
delete_all(struct context *context, struct error *error)
{
    ListSandboxesRequest request = LIST_SANDBOXES_REQUEST__INIT;
    struct sandboxes sandboxes;
    struct strings names = { 0 };

    request.workspace_scope = context_scope(context);
    if (sandbox_list(context, &request, SIZE_MAX, &sandboxes, error) < 0)
        return -1;
    if (sandboxes.count == 0)
        puts("No sandboxes to delete.");

    for (size_t i = 0; i < sandboxes.count; i++)
        strings_add(&names, &context->arena, sandboxes.items[i]->metadata->name);
    return sandbox_delete(context, names, true, stdout, error);
}

static int
run_delete(struct context *context, struct error *error)
{
    struct strings names = context->options.operands;
    bool all = options_has(&context->options, "all");

    if (all == (names.count > 0))
        return context_misuse(context, error, "name the sandboxes to delete, or give --all alone");
    return all ? delete_all(context, error) : sandbox_delete(context, names, false, stdout, error);
}

static const struct command stop_command = {
    .name = "stop",
    .summary = "End a sandbox's processes and keep its files",
    .examples = TEXTS("sandbox stop work"),
    .operands = "[SANDBOX]",
    .run = run_stop,
};

static const struct command start_command = {
    .name = "start",
    .summary = "Start a stopped sandbox",
    .examples = TEXTS("sandbox start work"),
    .operands = "[SANDBOX]",
    .run = run_start,
};

static const struct command suspend_command = {
    .name = "suspend",
    .summary = "Freeze a sandbox's processes and keep their memory",
    .examples = TEXTS("sandbox suspend work"),
    .operands = "[SANDBOX]",
    .run = run_suspend,
};

static const struct command resume_command = {
    .name = "resume",
    .summary = "Let a suspended sandbox's processes go on",
    .examples = TEXTS("sandbox resume work"),
    .operands = "[SANDBOX]",
    .run = run_resume,
};

static const struct flag delete_flags[] = {
    { "all", 0, NULL, NULL, "Every sandbox of the workspace" },
    { 0 },
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete sandboxes and their files",
    .examples = TEXTS("sandbox delete work scratch", "sandbox delete --all"),
    .operands = "[SANDBOX]...",
    .flags = delete_flags,
    .run = run_delete,
};

extern const struct command sandbox_create_command;
extern const struct command sandbox_list_command;
extern const struct command sandbox_get_command;
extern const struct command sandbox_exec_command;
extern const struct command sandbox_connect_command;
extern const struct command sandbox_ssh_config_command;
extern const struct command sandbox_provider_command;
extern const struct command sandbox_upload_command;
extern const struct command sandbox_download_command;
extern const struct command sandbox_snapshot_command;
extern const struct command sandbox_fork_command;
extern const struct command sandbox_template_command;
extern const struct command sandbox_renew_command;
extern const struct command sandbox_update_command;

static const struct command *const commands[] = {
    /* clang-format off */
    &sandbox_create_command,
    &sandbox_list_command,
    &sandbox_get_command,
    &sandbox_exec_command,
    &sandbox_connect_command,
    &sandbox_ssh_config_command,
    &sandbox_provider_command,
    &sandbox_upload_command,
    &sandbox_download_command,
    &sandbox_snapshot_command,
    &sandbox_fork_command,
    &sandbox_template_command,
    &stop_command,
    &start_command,
    &sandbox_update_command,
    &sandbox_renew_command,
    &suspend_command,
    &resume_command,
    &delete_command,
    NULL,
    /* clang-format on */
};

const struct command sandbox_command = {
    .name = "sandbox",
    .aliases = TEXTS("sb"),
    .summary = "Create, use and delete sandboxes",
    .details = "Where a sandbox's name is optional, the default is the one last used.\n",
    .examples =
        TEXTS("sandbox create --name work", "sandbox exec -n work -- ls -l", "sandbox delete work"),
    .children = commands,
};
