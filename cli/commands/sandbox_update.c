/* The gateway replaces a map whole, so this reads the sandbox and sends back the edited maps. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/sandbox.h"
#include "cli/workload.h"

static int
edit_map(struct context *context, const char *flag, struct map_entry *const *entries, size_t count,
         SandboxMapUpdate **edited, struct error *error)
{
    struct arena *arena = &context->arena;
    const char *removal = arena_printf(arena, "remove-%s", flag);
    struct strings removed = options_all(&context->options, arena, removal);

    if (removed.count == 0 && !options_has(&context->options, flag))
        return 0;

    for (size_t i = 0; i < removed.count; i++) {
        if (map_get(entries, count, removed.items[i]) == NULL)
            return error_set(error, ERROR_NOT_FOUND, "--%s: the sandbox has no \"%s\"", removal,
                             removed.items[i]);
    }

    SandboxMapUpdate *map = *edited = wire_new(arena, &sandbox_map_update__descriptor);
    for (size_t i = 0; i < count; i++) {
        if (!strings_contain(&removed, entries[i]->key))
            MAP_PUT(arena, map, values, entries[i]->key, entries[i]->value);
    }
    return context_pairs(context, flag, &map->base, "values", error);
}

static int
edit_maps(struct context *context, const Sandbox *sandbox, UpdateSandboxRequest *request,
          struct error *error)
{
    static const SandboxSpec empty = SANDBOX_SPEC__INIT;
    const SandboxSpec *spec = sandbox->spec != NULL ? sandbox->spec : &empty;
    const ObjectMeta *metadata = sandbox->metadata;

    request->expected_resource_version = metadata->resource_version;
    if (edit_map(context, "env", MAP_ENTRIES(spec, environment), spec->n_environment,
                 &request->environment, error) < 0 ||
        edit_map(context, "label", MAP_ENTRIES(metadata, labels), metadata->n_labels,
                 &request->labels, error) < 0)
        return -1;
    return edit_map(context, "annotation", MAP_ENTRIES(metadata, annotations),
                    metadata->n_annotations, &request->annotations, error);
}

static int
read_request(struct context *context, const Sandbox *sandbox, UpdateSandboxRequest *request,
             struct error *error)
{
    const struct options *options = &context->options;
    bool drops_command = options_has(options, "no-command");

    if (drops_command && options->trailing.count > 0)
        return context_misuse(context, error, "give either a command or --no-command");
    if (drops_command || options->trailing.count > 0) {
        request->command = wire_new(&context->arena, &sandbox_command_update__descriptor);
        request->command->argv = options->trailing.items;
        request->command->n_argv = options->trailing.count;
    }
    if (options_has(options, "image")) {
        request->optional_image_case = UPDATE_SANDBOX_REQUEST__OPTIONAL_IMAGE_IMAGE;
        request->image = options_get(options, "image");
    }
    return edit_maps(context, sandbox, request, error);
}

static int
run_update(struct context *context, struct error *error)
{
    GetSandboxRequest get = GET_SANDBOX_REQUEST__INIT;
    UpdateSandboxRequest request = UPDATE_SANDBOX_REQUEST__INIT;

    request.workspace_scope = get.workspace_scope = context_scope(context);
    request.name = get.name = sandbox_choose(context, context_operand(context, 0), error);
    if (request.name == NULL)
        return -1;

    const Sandbox *sandbox = sandbox_of_reply(
        context, context_call(context, OPENSHELL(GetSandbox, sandbox_response), &get, error),
        error);
    if (sandbox == NULL)
        return sandbox_advise(request.name, error);
    if (read_request(context, sandbox, &request, error) < 0)
        return -1;

    if (request.environment != NULL)
        workload_warn_of_secrets(context, MAP_ENTRIES(request.environment, values),
                                 request.environment->n_values);

    cleanup_call struct call *call = context_start(
        context, METHOD("openshell.v1.SandboxUpdates", UpdateSandbox, sandbox_response), &request,
        CALL_NO_DEADLINE, error);
    if (call == NULL || context_finish(context, call, "Updating the sandbox", error) == NULL)
        return -1;

    output_done(stdout, "Updated sandbox %s", request.name);
    return 0;
}

static const struct flag update_flags[] = {
    { "image", 0, "IMAGE", NULL, "Put another image under its files" },
    { "no-command", 0, NULL, NULL, "Have no main process" },
    { "env", 0, "KEY=VALUE", NULL, "Set a variable, never a secret; may be repeated" },
    { "remove-env", 0, "KEY", NULL, "Remove a variable; may be repeated" },
    { "no-credential-warnings", 0, NULL, NULL, "Do not warn of a variable that looks secret" },
    { "label", 0, "KEY=VALUE", NULL, "Set a label; may be repeated" },
    { "remove-label", 0, "KEY", NULL, "Remove a label; may be repeated" },
    { "annotation", 0, "KEY=VALUE", NULL, "Set an annotation; may be repeated" },
    { "remove-annotation", 0, "KEY", NULL, "Remove an annotation; may be repeated" },
    { 0 },
};

const struct command sandbox_update_command = {
    .name = "update",
    .summary = "Change a stopped sandbox and keep its files",
    .details = "A command becomes its main process from the next start.\n",
    .examples = TEXTS("sandbox update work --image python:3.13-slim --env MODE=test",
                      "sandbox update web -- python3 -m http.server 9000"),
    .operands = "[SANDBOX]",
    .trailing = TRAILING_OPTIONAL,
    .flags = update_flags,
    .run = run_update,
};
