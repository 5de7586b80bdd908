/* The template group of the sandbox group. */
#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/image/build.h"
#include "cli/listing.h"
#include "cli/workload.h"
#include "proto/annotations.h"

/* A template as it is shown, with NULL for what it leaves open. */
struct view {
    const ObjectMeta *metadata;
    const SandboxWorkloadConfig *workload;
    const char *image, *cpu, *memory, *gpu;
    const char *ready_within;
    uint32_t max_burst;
};

static const char *
or_null(const char *text)
{
    return text_empty(text) ? NULL : text;
}

static const char *
gpu_text(const GpuResourceRequirements *gpu, struct arena *arena)
{
    if (gpu == NULL)
        return NULL;
    return gpu->optional_count_case == 0 ? "default" : arena_printf(arena, "%u", gpu->count);
}

static const char *
duration_text(const Duration *duration, struct arena *arena)
{
    int64_t ms = duration_to_ms(duration);

    if (duration == NULL)
        return NULL;
    return ms % 1000 == 0 ? arena_printf(arena, "%" PRId64 "s", ms / 1000)
                          : arena_printf(arena, "%" PRId64 "ms", ms);
}

/* A reply may leave any of its messages out. */
static const void *
or_empty(const void *message, const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    return message != NULL ? message : wire_new(arena, type);
}

static const ObjectMeta *
metadata_of(const void *item)
{
    static const ObjectMeta none = OBJECT_META__INIT;
    const SandboxWorkloadTemplate *template = item;

    return template == NULL || template->metadata == NULL ? &none : template->metadata;
}

static struct view
view_of(const SandboxWorkloadTemplate *given, struct arena *arena)
{
    const SandboxWorkloadTemplate *template =
        or_empty(given, &sandbox_workload_template__descriptor, arena);
    const SandboxWorkloadTemplateSpec *spec =
        or_empty(template->spec, &sandbox_workload_template_spec__descriptor, arena);
    const SandboxWorkloadConfig *workload =
        or_empty(spec->workload, &sandbox_workload_config__descriptor, arena);
    const SandboxResources *resources =
        or_empty(workload->resources, &sandbox_resources__descriptor, arena);
    const SandboxServiceLevel *level =
        or_empty(spec->desired_service_level, &sandbox_service_level__descriptor, arena);
    const SandboxStartup *startup = or_empty(level->startup, &sandbox_startup__descriptor, arena);

    return (struct view){
        .metadata = metadata_of(template),
        .workload = workload,
        .image = or_null(workload->image),
        .cpu = or_null(resources->cpu),
        .memory = or_null(resources->memory),
        .gpu = gpu_text(resources->gpu, arena),
        .ready_within = duration_text(startup->ready_within, arena),
        .max_burst = startup->max_burst,
    };
}

static json_t *
template_document(struct context *context, const void *item)
{
    struct view view = view_of(item, &context->arena);
    json_t *document = document_of_metadata(&context->arena, view.metadata);
    json_t *resources = json_object(), *startup = json_object();

    document_put_text(resources, "cpu", view.cpu);
    document_put_text(resources, "memory", view.memory);
    document_put_text(resources, "gpu", view.gpu);
    document_put_text(startup, "ready_within", view.ready_within);
    document_put_number(startup, "max_burst", view.max_burst);

    document_put_text(document, "image", view.image);
    json_object_set_new(document, "environment", DOCUMENT_MAP(view.workload, environment));
    json_object_set_new(document, "resources", resources);
    json_object_set_new(document, "startup", startup);
    return document;
}

static void
print_if_set(const char *label, const char *text)
{
    if (text != NULL)
        output_field(label, STYLE_PLAIN, "%s", text);
}

static void
print_template(struct view view, struct arena *arena)
{
    const ObjectMeta *metadata = view.metadata;

    output_heading("Sandbox template:");
    print_if_set("Id", metadata->id);
    print_if_set("Name", metadata->name);
    print_if_set("Created", output_time(arena, metadata->created_time));
    print_if_set("Image", view.image);
    print_if_set("CPU", view.cpu);
    print_if_set("Memory", view.memory);
    print_if_set("GPUs", view.gpu);
    print_if_set("Ready within", view.ready_within);
    if (view.max_burst > 0)
        output_field("Max burst", STYLE_PLAIN, "%u", view.max_burst);

    output_map("Environment", MAP_ENTRIES(view.workload, environment),
               view.workload->n_environment);
    output_map("Labels", MAP_ENTRIES(metadata, labels), metadata->n_labels);
    output_map("Annotations", MAP_ENTRIES(metadata, annotations), metadata->n_annotations);
}

static int
read_workload(struct context *context, SandboxWorkloadConfig *workload, struct error *error)
{
    const struct options *options = &context->options;
    SandboxResources *resources = wire_new(&context->arena, &sandbox_resources__descriptor);
    uint64_t amount;

    if (options_has(options, "cpu") &&
        number_parse_cpu(resources->cpu = options_get(options, "cpu"), &amount, error) < 0)
        return error_wrap(error, "--cpu");
    if (options_has(options, "memory") &&
        number_parse_bytes(resources->memory = options_get(options, "memory"), &amount, error) < 0)
        return error_wrap(error, "--memory");
    if (workload_read_gpu(context, &resources->gpu, error) < 0)
        return -1;

    if (protobuf_c_message_get_packed_size(&resources->base) > 0)
        workload->resources = resources;
    return context_pairs(context, "env", &workload->base, "environment", error);
}

static int
read_service_level(struct context *context, SandboxWorkloadTemplateSpec *spec, struct error *error)
{
    const char *within = options_get(&context->options, "ready-within");
    uint64_t burst = 0, within_ms = 0;

    if (context_number(context, "max-burst", 1, UINT32_MAX, &burst, error) < 0)
        return -1;
    if (within != NULL && number_parse_period(within, &within_ms, error) < 0)
        return context_misuse(context, error, "--ready-within: %s", error->message);
    if (burst == 0 && within == NULL)
        return 0;

    SandboxStartup *startup = wire_new(&context->arena, &sandbox_startup__descriptor);
    startup->max_burst = (uint32_t)burst;
    if (within != NULL)
        startup->ready_within = duration_from_ms(&context->arena, (int64_t)within_ms);
    spec->desired_service_level = wire_new(&context->arena, &sandbox_service_level__descriptor);
    spec->desired_service_level->startup = startup;
    return 0;
}

static int
read_metadata(struct context *context, ObjectMeta *metadata, struct error *error)
{
    const char *driver = options_get(&context->options, "driver");

    metadata->name = context_operand(context, 0);
    if (context_pairs(context, "label", &metadata->base, "labels", error) < 0 ||
        context_pairs(context, "annotation", &metadata->base, "annotations", error) < 0)
        return -1;
    if (driver != NULL)
        MAP_PUT(&context->arena, metadata, annotations, ANNOTATION_DRIVER, driver);
    return 0;
}

static SandboxWorkloadTemplate *
read_template(struct context *context, struct error *error)
{
    struct arena *arena = &context->arena;
    SandboxWorkloadTemplate *template = wire_new(arena, &sandbox_workload_template__descriptor);
    SandboxWorkloadTemplateSpec *spec =
        wire_new(arena, &sandbox_workload_template_spec__descriptor);
    SandboxWorkloadConfig *workload = wire_new(arena, &sandbox_workload_config__descriptor);
    const char *image = options_get(&context->options, "image");

    template->metadata = wire_new(arena, &object_meta__descriptor);
    template->spec = spec;
    spec->workload = workload;
    if (read_metadata(context, template->metadata, error) < 0 ||
        read_workload(context, workload, error) < 0 ||
        read_service_level(context, spec, error) < 0 ||
        workload_read_driver_config(context, &spec->driver_config, error) < 0)
        return NULL;
    if (image != NULL && (workload->image = build_if_path(context, image, error)) == NULL)
        return NULL;

    workload_warn_of_secrets(context, MAP_ENTRIES(workload, environment), workload->n_environment);
    return template;
}

static int
run_create(struct context *context, struct error *error)
{
    CreateSandboxTemplateRequest request = CREATE_SANDBOX_TEMPLATE_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    if ((request.template_ = read_template(context, error)) == NULL)
        return -1;

    const SandboxTemplateResponse *reply = context_call(
        context, OPENSHELL(CreateSandboxTemplate, sandbox_template_response), &request, error);
    if (reply == NULL)
        return -1;

    const ObjectMeta *metadata = metadata_of(reply->template_);
    const char *trouble = MAP_GET(metadata, annotations, ANNOTATION_POOL_TROUBLE);
    if (trouble != NULL)
        output_warning("%s", trouble);
    if (context->format != FORMAT_TABLE)
        return document_print(template_document(context, reply->template_), context->format, stdout,
                              error);

    output_done(stdout, "Created sandbox template %s", metadata->name);
    return 0;
}

static int
run_get(struct context *context, struct error *error)
{
    GetSandboxTemplateRequest request = GET_SANDBOX_TEMPLATE_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.name = context_operand(context, 0);

    const SandboxTemplateResponse *reply = context_call(
        context, OPENSHELL(GetSandboxTemplate, sandbox_template_response), &request, error);
    if (reply == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(template_document(context, reply->template_), context->format, stdout,
                              error);

    print_template(view_of(reply->template_, &context->arena), &context->arena);
    return 0;
}

static void
template_row(struct grid *grid, const void *item)
{
    struct view view = view_of(item, grid->arena);
    const char *ready = MAP_GET(view.metadata, annotations, ANNOTATION_POOL_READY);
    bool is_troubled = MAP_GET(view.metadata, annotations, ANNOTATION_POOL_TROUBLE) != NULL;
    const char *cells[] = { view.metadata->name, view.image, view.cpu, view.memory, view.gpu };

    for (size_t i = 0; i < COUNT(cells); i++)
        grid_add(grid, STYLE_PLAIN, cells[i] != NULL ? cells[i] : "-");
    grid_add(grid, is_troubled ? STYLE_BAD : STYLE_PLAIN,
             ready == NULL ? "-"
                           : arena_printf(grid->arena, "%s/%u", ready, MAX(view.max_burst, 1)));
}

static int
run_list(struct context *context, struct error *error)
{
    ListSandboxTemplatesRequest request = LIST_SANDBOX_TEMPLATES_REQUEST__INIT;
    const struct listing listing = {
        .method = OPENSHELL(ListSandboxTemplates, list_sandbox_templates_response),
        .titles = "NAME,IMAGE,CPU,MEMORY,GPUS,WARM",
        .none = "No sandbox templates found.",
        .row = template_row,
        .document = template_document,
        .metadata = metadata_of,
    };

    request.label_selector = listing_selector(context);
    request.workspace_scope = listing_scope(context);
    return listing_print(context, &listing, &request.base, error);
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteSandboxTemplateRequest request = DELETE_SANDBOX_TEMPLATE_REQUEST__INIT;
    int status = EXIT_SUCCESS;

    if (context_connect(context, error) == NULL)
        return -1;

    request.workspace_scope = context_scope(context);
    for (size_t i = 0; (request.name = context_operand(context, i)) != NULL; i++) {
        if (context_call(context,
                         OPENSHELL(DeleteSandboxTemplate, delete_sandbox_template_response),
                         &request, error) != NULL) {
            output_done(stdout, "Deleted sandbox template %s", request.name);
        } else {
            output_error(error);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

static const struct flag create_flags[] = {
    { "image", 0, "IMAGE", NULL, "Their image, or a Dockerfile or folder to build" },
    { "driver", 0, "NAME", NULL, "Which of the gateway's drivers runs them" },
    { "cpu", 0, "N", NULL, "Limit the processors of each, such as 2 or 500m" },
    { "memory", 0, "SIZE", NULL, "Limit the memory of each, such as 512Mi or 4Gi" },
    { "gpu", 0, "[N]", NULL, "Give each a GPU, or N of them" },
    { "env", 0, "KEY=VALUE", NULL, "Set a variable, never a secret; may be repeated" },
    { "no-credential-warnings", 0, NULL, NULL, "Do not warn of a variable that looks secret" },
    { "max-burst", 0, "N", NULL, "Keep so many ready" },
    { "ready-within", 0, "DURATION", NULL, "Keep one ready, or as many as --max-burst says" },
    { "label", 0, "KEY=VALUE", NULL, "Label the template; may be repeated" },
    { "annotation", 0, "KEY=VALUE", NULL, "Annotate the template; may be repeated" },
    { "driver-config-json", 0, "JSON", NULL, "Settings for drivers, under each one's name" },
    { 0 },
};

static const struct command create_command = {
    .name = "create",
    .summary = "Create a template",
    .examples = TEXTS("sandbox template create agent --image debian --memory 1Gi",
                      "sandbox template create quick --max-burst 4"),
    .operands = "TEMPLATE",
    .flags = create_flags,
    .has_output = true,
    .run = run_create,
};

static const struct command get_command = {
    .name = "get",
    .summary = "Show a template, and how its pool is doing",
    .examples = TEXTS("sandbox template get agent"),
    .operands = "TEMPLATE",
    .has_output = true,
    .run = run_get,
};

static const struct flag list_flags[] = {
    LISTING_FLAGS,
    SELECTOR_FLAGS,
    { "names", 0, NULL, NULL, "Print only their names" },
    { "all-workspaces", 0, NULL, NULL, "Those of every workspace" },
    { 0 },
};

static const struct command list_command = {
    .name = "list",
    .summary = "List templates",
    .examples = TEXTS("sandbox template list"),
    .flags = list_flags,
    .conflicts = TEXTS("names output"),
    .has_output = true,
    .run = run_list,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete templates and their pools; sandboxes in use are unharmed",
    .examples = TEXTS("sandbox template delete agent"),
    .operands = "TEMPLATE...",
    .run = run_delete,
};

static const struct command *const commands[] = { &create_command, &get_command, &list_command,
                                                  &delete_command, NULL };

const struct command sandbox_template_command = {
    .name = "template",
    .summary = "Manage templates, and the pools of sandboxes that they keep ready",
    .examples =
        TEXTS("sandbox template create quick --max-burst 4", "sandbox create --template quick"),
    .children = commands,
};
