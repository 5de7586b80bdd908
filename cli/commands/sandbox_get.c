#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/policy.h"
#include "cli/sandbox.h"

/* NULL where the driver's default is used. */
static const char *
image_of(const Sandbox *sandbox)
{
    const SandboxTemplate *template = sandbox->spec == NULL ? NULL : sandbox->spec->template_;

    return template == NULL || text_empty(template->image) ? NULL : template->image;
}

static const char *
template_of(const Sandbox *sandbox)
{
    const SandboxWorkloadTemplateProvenance *provenance = sandbox->created_from_workload_template;

    return provenance == NULL ? NULL : provenance->name;
}

static const char *
restart_policy_of(const Sandbox *sandbox)
{
    return sandbox_restart_policy_name(sandbox->spec == NULL ? 0 : sandbox->spec->restart_policy);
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
    if (template_of(sandbox) != NULL)
        document_put_text(document, "template", template_of(sandbox));
    json_object_set_new(document, "conditions", conditions);
    document_put_text(document, "restart_policy", restart_policy_of(sandbox));
    document_put_number(document, "restart_count", sandbox->status->restart_count);
    if (sandbox->status->optional_exit_code_case != 0)
        document_put_number(document, "exit_code", sandbox->status->exit_code);
    return document;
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
print_main_process(struct arena *arena, const Sandbox *sandbox)
{
    const SandboxStatus *status = sandbox->status;

    if (status->optional_exit_code_case != 0)
        output_field("Last exit code", STYLE_PLAIN, "%d", status->exit_code);
    if (text_equal(restart_policy_of(sandbox), "never"))
        return;

    output_field("Restart policy", STYLE_PLAIN, "%s", restart_policy_of(sandbox));
    output_field("Restart count", STYLE_PLAIN, "%u", status->restart_count);
    if (status->next_restart_time != NULL)
        output_field("Next restart", STYLE_PLAIN, "%s",
                     output_time(arena, status->next_restart_time));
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
    if (template_of(sandbox) != NULL)
        output_field("Template", STYLE_PLAIN, "%s", template_of(sandbox));
    output_field("Resource version", STYLE_PLAIN, "%" PRIu64, metadata->resource_version);
    print_main_process(arena, sandbox);

    output_map("Labels", MAP_ENTRIES(metadata, labels), metadata->n_labels);
    output_map("Annotations", MAP_ENTRIES(metadata, annotations), metadata->n_annotations);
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

static const struct flag get_flags[] = {
    { "policy-only", 0, NULL, NULL, "Print only the policy in force, as YAML" },
    { 0 },
};

const struct command sandbox_get_command = {
    .name = "get",
    .summary = "Show a sandbox's state, and what confines it",
    .examples = TEXTS("sandbox get work", "sandbox get work --output json"),
    .operands = "[SANDBOX]",
    .flags = get_flags,
    .conflicts = TEXTS("policy-only output"),
    .has_output = true,
    .run = run_get,
};
