#include "cli/sandbox.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/policy.h"

static void
print_list(struct context *context, struct sandboxes sandboxes, bool everywhere)
{
    struct grid grid = grid_start(&context->arena, everywhere ? "WORKSPACE,NAME,CREATED,PHASE"
                                                              : "NAME,CREATED,PHASE");

    for (size_t i = 0; i < sandboxes.count; i++) {
        const ObjectMeta *metadata = sandboxes.items[i]->metadata;
        SandboxPhase phase = sandboxes.items[i]->status->phase;

        if (everywhere)
            grid_add(&grid, STYLE_PLAIN, metadata->workspace);
        grid_add(&grid, STYLE_PLAIN, metadata->name);
        grid_add(&grid, STYLE_PLAIN, output_time(&context->arena, metadata->created_time));
        grid_add(&grid, sandbox_phase_style(phase), sandbox_phase_name(phase));
    }

    if (sandboxes.count > 0)
        grid_print(&grid, stdout);
    else
        puts("No sandboxes found.");
}

static void
print_words(struct sandboxes sandboxes, bool ids, bool everywhere)
{
    for (size_t i = 0; i < sandboxes.count; i++) {
        const ObjectMeta *metadata = sandboxes.items[i]->metadata;

        if (everywhere && !ids)
            output_text(stdout, STYLE_PLAIN, "%s/", metadata->workspace);
        output_line(stdout, STYLE_PLAIN, "%s", ids ? metadata->id : metadata->name);
    }
}

static int
select_sandboxes(struct context *context, struct sandboxes *sandboxes, struct error *error)
{
    const char *selector = options_get(&context->options, "selector");
    ListSandboxesRequest request = LIST_SANDBOXES_REQUEST__INIT;
    uint64_t limit = UINT32_MAX;
    uint64_t offset = 0;

    if (context_number(context, "limit", 1, UINT32_MAX, &limit, error) < 0 ||
        context_number(context, "offset", 0, UINT32_MAX, &offset, error) < 0)
        return -1;

    request.label_selector = selector == NULL ? "" : selector;
    request.workspace_scope = context_scope(context);
    if (options_has(&context->options, "all-workspaces")) {
        request.workspace_scope->selection_case = WORKSPACE_SELECTOR__SELECTION_ALL_WORKSPACES;
        request.workspace_scope->all_workspaces =
            wire_new(&context->arena, &all_workspaces__descriptor);
    }
    if (sandbox_list(context, &request, offset + limit, sandboxes, error) < 0)
        return -1;

    size_t skipped = MIN(offset, sandboxes->count);
    sandboxes->items += skipped;
    sandboxes->count -= skipped;
    return 0;
}

static int
run_list(struct context *context, struct error *error)
{
    bool everywhere = options_has(&context->options, "all-workspaces");
    bool ids = options_has(&context->options, "ids");
    struct sandboxes sandboxes;

    if (select_sandboxes(context, &sandboxes, error) < 0)
        return -1;

    if (context->format != FORMAT_TABLE) {
        json_t *documents = json_array();

        for (size_t i = 0; i < sandboxes.count; i++)
            json_array_append_new(documents, sandbox_document(context, sandboxes.items[i]));
        return document_print(documents, context->format, stdout, error);
    }

    if (ids || options_has(&context->options, "names"))
        print_words(sandboxes, ids, everywhere);
    else
        print_list(context, sandboxes, everywhere);
    return 0;
}

/* NULL where the driver's default is used. */
static const char *
image_of(const Sandbox *sandbox)
{
    const SandboxTemplate *template = sandbox->spec == NULL ? NULL : sandbox->spec->template_;

    return template == NULL || text_empty(template->image) ? NULL : template->image;
}

static json_t *
detailed_document(struct context *context, const Sandbox *sandbox)
{
    json_t *document = sandbox_document(context, sandbox);
    json_t *conditions = json_array();

    for (size_t i = 0; i < sandbox->status->n_conditions; i++) {
        const SandboxCondition *condition = sandbox->status->conditions[i];
        json_t *entry = json_object();

        document_put_text(entry, "type", condition->type);
        document_put_text(entry, "status", condition->status);
        document_put_text(entry, "reason", condition->reason);
        document_put_text(entry, "message", condition->message);
        json_array_append_new(conditions, entry);
    }

    document_put_text(document, "image", image_of(sandbox));
    json_object_set_new(document, "conditions", conditions);
    return document;
}

static void
print_map(const char *title, struct map_entry *const *entries, size_t count)
{
    if (count > 0)
        output_line(stdout, STYLE_DIM, "  %s:", title);
    for (size_t i = 0; i < count; i++)
        output_line(stdout, STYLE_PLAIN, "    %s: %s", entries[i]->key, entries[i]->value);
}

static void
print_conditions(struct arena *arena, const SandboxStatus *status)
{
    struct grid grid = { .arena = arena, .columns = 3 };

    for (size_t i = 0; i < status->n_conditions; i++) {
        const SandboxCondition *condition = status->conditions[i];

        grid_add(&grid, STYLE_PLAIN, arena_printf(arena, "    %s", condition->type));
        grid_add(&grid, text_equal(condition->status, "True") ? STYLE_GOOD : STYLE_BUSY,
                 condition->status);
        grid_add(&grid, STYLE_PLAIN,
                 text_empty(condition->message) ? condition->reason : condition->message);
    }

    if (status->n_conditions > 0)
        output_line(stdout, STYLE_DIM, "  Conditions:");
    grid_print(&grid, stdout);
}

static void
print_sandbox(struct arena *arena, const Sandbox *sandbox)
{
    const ObjectMeta *metadata = sandbox->metadata;
    SandboxPhase phase = sandbox->status->phase;

    output_heading("Sandbox:");
    output_field("Id", STYLE_PLAIN, "%s", metadata->id);
    output_field("Name", STYLE_PLAIN, "%s", metadata->name);
    output_field("Phase", sandbox_phase_style(phase), "%s", sandbox_phase_name(phase));
    output_field("Created", STYLE_PLAIN, "%s", output_time(arena, metadata->created_time));
    if (image_of(sandbox) != NULL)
        output_field("Image", STYLE_PLAIN, "%s", image_of(sandbox));
    output_field("Resource version", STYLE_PLAIN, "%" PRIu64, metadata->resource_version);

    print_map("Labels", MAP_ENTRIES(metadata, labels), metadata->n_labels);
    print_map("Annotations", MAP_ENTRIES(metadata, annotations), metadata->n_annotations);
    print_conditions(arena, sandbox->status);
}

static int
print_policy(struct context *context, const char *name, struct error *error)
{
    const GetSandboxConfigResponse *config = policy_get_config(context, name, error);

    if (config == NULL)
        return -1;
    if (config->policy == NULL) {
        error_set(error, ERROR_FAILED_PRECONDITION, "sandbox '%s' has no policy until it starts",
                  name);
        return sandbox_advise(name, error);
    }
    return policy_print(context, config->policy, error);
}

static int
run_get(struct context *context, struct error *error)
{
    GetSandboxRequest request = GET_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL || context_connect(context, error) == NULL)
        return -1;
    if (options_has(&context->options, "policy-only"))
        return print_policy(context, request.name, error);

    SandboxResponse *reply =
        context_call(context, OPENSHELL(GetSandbox, sandbox_response), &request, error);
    const Sandbox *sandbox = sandbox_of_reply(context, reply, error);
    if (sandbox == NULL)
        return sandbox_advise(request.name, error);

    if (context->format != FORMAT_TABLE)
        return document_print(detailed_document(context, sandbox), context->format, stdout, error);
    print_sandbox(&context->arena, sandbox);
    return 0;
}

static int
change_phase(struct context *context, struct method method, const void *request, const char *name,
             SandboxPhase wanted, struct error *error)
{
    cleanup_call struct call *call =
        context_start(context, method, request, CONTEXT_SLOW_MS, error);
    if (call == NULL)
        return -1;

    bool starts = wanted == SANDBOX_PHASE__SANDBOX_PHASE_READY;
    const char *activity =
        arena_printf(&context->arena, "%s %s", starts ? "Starting" : "Stopping", name);
    Sandbox *sandbox =
        sandbox_of_reply(context, context_finish(context, call, activity, error), error);
    if (sandbox == NULL || sandbox_await(context, sandbox, wanted, error) == NULL)
        return sandbox_advise(name, error);

    output_done(stdout, "%s sandbox %s", starts ? "Started" : "Stopped", name);
    return 0;
}

static int
run_stop(struct context *context, struct error *error)
{
    StopSandboxRequest request = STOP_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL)
        return -1;
    return change_phase(context, OPENSHELL(StopSandbox, sandbox_response), &request, request.name,
                        SANDBOX_PHASE__SANDBOX_PHASE_STOPPED, error);
}

static int
run_start(struct context *context, struct error *error)
{
    StartSandboxRequest request = START_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL)
        return -1;
    return change_phase(context, OPENSHELL(StartSandbox, sandbox_response), &request, request.name,
                        SANDBOX_PHASE__SANDBOX_PHASE_READY, error);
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

static const struct flag list_flags[] = {
    { "selector", 0, "KEY=VALUE,...", NULL, "Only those with all these labels" },
    { "all-workspaces", 0, NULL, NULL, "Those of every workspace" },
    { "names", 0, NULL, NULL, "Print only names, one a line" },
    { "ids", 0, NULL, NULL, "Print only ids, one a line" },
    { "limit", 0, "N", NULL, "At most this many; by default, all" },
    { "offset", 0, "N", NULL, "Skip this many first" },
    { 0 },
};

static const struct command list_command = {
    .name = "list",
    .summary = "List sandboxes",
    .examples = TEXTS("sandbox list", "sandbox list --selector team=blue --names"),
    .flags = list_flags,
    .conflicts = TEXTS("ids names output"),
    .has_output = true,
    .run = run_list,
};

static const struct flag get_flags[] = {
    { "policy-only", 0, NULL, NULL, "Print only the policy in force, as YAML" },
    { 0 },
};

static const struct command get_command = {
    .name = "get",
    .summary = "Show a sandbox's state, and what confines it",
    .examples = TEXTS("sandbox get work", "sandbox get work --output json"),
    .operands = "[SANDBOX]",
    .flags = get_flags,
    .conflicts = TEXTS("policy-only output"),
    .has_output = true,
    .run = run_get,
};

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
extern const struct command sandbox_exec_command;
extern const struct command sandbox_connect_command;
extern const struct command sandbox_ssh_config_command;
extern const struct command sandbox_provider_command;
extern const struct command sandbox_upload_command;
extern const struct command sandbox_download_command;

static const struct command *const commands[] = {
    /* clang-format off */
    &sandbox_create_command,
    &list_command,
    &get_command,
    &sandbox_exec_command,
    &sandbox_connect_command,
    &sandbox_ssh_config_command,
    &sandbox_provider_command,
    &sandbox_upload_command,
    &sandbox_download_command,
    &stop_command,
    &start_command,
    &delete_command,
    NULL,
    /* clang-format on */
};

const struct command sandbox_command = {
    .name = "sandbox",
    .alias = "sb",
    .summary = "Create, use and delete sandboxes",
    .details = "Where a sandbox's name is optional, the default is the one last used.\n",
    .examples =
        TEXTS("sandbox create --name work", "sandbox exec -n work -- ls -l", "sandbox delete work"),
    .children = commands,
};
