#include "base/number.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/provider.h"
#include "cli/copy/copy.h"
#include "cli/editor.h"
#include "cli/exec.h"
#include "cli/forward/forward.h"
#include "cli/image/build.h"
#include "cli/image/stage.h"
#include "cli/interrupt.h"
#include "cli/mount.h"
#include "cli/policy.h"
#include "cli/sandbox.h"
#include "cli/structure.h"
#include "cli/terms.h"
#include "cli/workload.h"
#include "proto/annotations.h"

static const struct limit {
    const char *flag;
    const char *key;
    int (*parse)(const char *text, uint64_t *amount, struct error *);
} limits[] = {
    { "cpu", "cpu", number_parse_cpu },
    { "memory", "memory", number_parse_bytes },
    { "disk", "ephemeral-storage", number_parse_bytes },
};

static int
read_limits(struct context *context, SandboxTemplate *template, struct error *error)
{
    json_auto_t *given = json_object();

    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++) {
        const char *text = options_get(&context->options, limit->flag);
        uint64_t amount;

        if (text == NULL)
            continue;
        if (limit->parse(text, &amount, error) < 0)
            return error_wrap(error, "--%s", limit->flag);

        document_put_text(given, limit->key, text);
    }

    json_auto_t *resources = json_pack("{sO}", "limits", given);
    if (json_object_size(given) > 0)
        template->resources = structure_of_json(&context->arena, resources);
    return 0;
}

static int
read_gpu(struct context *context, SandboxSpec *spec, struct error *error)
{
    if (!options_has(&context->options, "gpu"))
        return 0;

    spec->resource_requirements = wire_new(&context->arena, &resource_requirements__descriptor);
    return workload_read_gpu(context, &spec->resource_requirements->gpu, error);
}

static int
read_policy(struct context *context, SandboxSpec *spec, struct error *error)
{
    const char *path = options_get(&context->options, "policy");
    struct strings warnings = { 0 };

    if (path == NULL)
        return 0;
    if ((spec->policy = policy_read_file(context, path, &warnings, error)) == NULL)
        return -1;

    policy_print_warnings(warnings);
    return 0;
}

static int
read_restart_policy(struct context *context, SandboxSpec *spec, struct error *error)
{
    const char *text = options_get(&context->options, "restart-policy");

    if (text == NULL || text_equal(text, "never"))
        return 0;
    if (spec->n_command == 0)
        return context_misuse(context, error,
                              "--restart-policy is for a main process: add --detach and a command");

    while (!text_equal(text, sandbox_restart_policy_name(spec->restart_policy))) {
        if (spec->restart_policy++ == SANDBOX_RESTART_POLICY__SANDBOX_RESTART_POLICY_ALWAYS)
            return context_misuse(context, error,
                                  "--restart-policy is one of: never, on-failure, always");
    }
    return 0;
}

static int
read_spec(struct context *context, SandboxSpec *spec, struct error *error)
{
    SandboxTemplate *template = wire_new(&context->arena, &sandbox_template__descriptor);
    const char *image = options_get(&context->options, "from");

    if (image != NULL)
        template->image = image;
    if (read_limits(context, template, error) < 0 || read_gpu(context, spec, error) < 0 ||
        workload_read_driver_config(context, &template->driver_config, error) < 0 ||
        read_policy(context, spec, error) < 0)
        return -1;
    if (image != NULL || template->resources != NULL || template->driver_config != NULL)
        spec->template_ = template;

    struct strings providers = options_all(&context->options, &context->arena, "provider");
    spec->providers = providers.items;
    spec->n_providers = providers.count;
    if (options_has(&context->options, "auto-providers") &&
        provider_create_missing(context, providers, error) < 0)
        return -1;

    return context_pairs(context, "env", &spec->base, "environment", error);
}

static int
read_request(struct context *context, CreateSandboxRequest *request, struct error *error)
{
    const struct options *options = &context->options;
    struct arena *arena = &context->arena;

    request->workspace_scope = context_scope(context);
    request->spec = wire_new(arena, &sandbox_spec__descriptor);
    if (options_has(options, "name"))
        request->name = options_get(options, "name");
    if (options_has(options, "template"))
        request->workload_template = options_get(options, "template");
    if (options_has(options, "driver"))
        MAP_PUT(arena, request, annotations, ANNOTATION_DRIVER, options_get(options, "driver"));
    if (options_has(options, "from-snapshot"))
        MAP_PUT(arena, request, annotations, ANNOTATION_FROM_SNAPSHOT,
                options_get(options, "from-snapshot"));

    if (options_has(options, "detach") && options->trailing.count > 0) {
        request->spec->command = options->trailing.items;
        request->spec->n_command = options->trailing.count;
        request->spec->tty = options_has(options, "tty");
        MAP_PUT(arena, request, annotations, ANNOTATION_OUTLIVE_COMMAND, "true");
    }

    if (context_pairs(context, "label", &request->base, "labels", error) < 0 ||
        mount_read_flags(context, request, error) < 0 ||
        read_restart_policy(context, request->spec, error) < 0 ||
        terms_read_flags(context, request, error) < 0)
        return -1;
    return read_spec(context, request->spec, error);
}

static bool
attaches(const struct context *context)
{
    const struct options *options = &context->options;

    if (options_has(options, "detach") || options_has(options, "editor"))
        return false;
    if (options->trailing.count > 0 || options_has(options, "no-keep"))
        return true;
    return context->format == FORMAT_TABLE && exec_wants_tty(context);
}

static Sandbox *
create(struct context *context, const CreateSandboxRequest *request, struct error *error)
{
    cleanup_call struct call *call = context_start(
        context, OPENSHELL(CreateSandbox, sandbox_response), request, CONTEXT_SLOW_MS, error);
    if (call == NULL)
        return NULL;

    SandboxResponse *reply = context_finish(context, call, "Creating the sandbox", error);
    Sandbox *sandbox = sandbox_of_reply(context, reply, error);
    if (sandbox == NULL && error->code == ERROR_ALREADY_EXISTS)
        sandbox_advise(request->name, error);
    return sandbox;
}

/* The forward has been listening since before there was a sandbox, if it was asked for. */
static int
open_up(struct context *context, const char *name, struct forward *forward, struct error *error)
{
    forward->target.sandbox = name;
    if (forward->listener >= 0 && forward_detach(context, forward, error) < 0)
        return -1;
    return options_has(&context->options, "editor") ? editor_open(context, name, error) : 0;
}

static int
use(struct context *context, Sandbox *created, struct forward *forward, struct error *error)
{
    const char *name = created->metadata->name;

    if (context->format == FORMAT_TABLE) {
        output_text(stdout, STYLE_HEADING, "Created sandbox:");
        output_line(stdout, STYLE_BOLD, " %s", name);
        (void)fflush(stdout);
    }

    const Sandbox *ready =
        sandbox_await(context, created, SANDBOX_PHASE__SANDBOX_PHASE_READY, error);
    if (ready == NULL || copy_requested(context, name, error) < 0 ||
        open_up(context, name, forward, error) < 0)
        return -1;

    if (attaches(context))
        return exec_run(context, exec_request(context, name, context->options.trailing), error);
    if (context->format != FORMAT_TABLE)
        return document_print(sandbox_document(context, ready), context->format, stdout, error);

    output_done(stdout, "Sandbox %s is Ready", name);
    return 0;
}

static int
use_and_keep(struct context *context, Sandbox *sandbox, struct forward *forward,
             struct error *error)
{
    const char *name = sandbox->metadata->name;

    sandbox_remember(context, name);
    int status = use(context, sandbox, forward, error);
    if (status >= 0 || error->code != ERROR_ABORTED)
        return status;

    const struct error cause = *error;
    return error_set(error, cause.code, "%s\nBefore you try again, run: %s sandbox delete %s",
                     cause.message, output_program(), name);
}

static int
use_and_delete(struct context *context, Sandbox *sandbox, struct forward *forward,
               struct error *error)
{
    struct strings names = { .items = &sandbox->metadata->name, .count = 1 };
    struct error unused;

    /* A signal cuts only this part short: before it, we would not know what to delete. */
    interrupt_set_cancelling(true);
    int status = use(context, sandbox, forward, error);
    interrupt_set_cancelling(false);

    int deleted = sandbox_delete(context, names, true, stderr, &unused);

    return status != EXIT_SUCCESS ? status : deleted;
}

static int
check_flags(struct context *context, struct error *error)
{
    const struct options *options = &context->options;
    const char *approval = options_get(options, "approval-mode");

    if (context->format != FORMAT_TABLE && attaches(context))
        return context_misuse(context, error,
                              "--output would mix with the command's output; add --detach");
    if (options_has(options, "upload") && options_has(options, "detach") &&
        options->trailing.count > 0)
        return context_misuse(context, error,
                              "with --detach the command would start before the upload; leave "
                              "--detach out, or run the command with exec afterwards");
    if (options_has(options, "template") && text_empty(options_get(options, "template")))
        return context_misuse(context, error, "--template needs a template's name");
    if (approval != NULL && !text_equal(approval, "manual"))
        return context_misuse(context, error,
                              "--approval-mode can only be manual: a sandbox never changes its "
                              "own policy");
    if (options_has(options, "editor") && options->trailing.count > 0)
        return context_misuse(context, error,
                              "--editor takes the place of a command; create the sandbox first, "
                              "and then use connect --editor");
    return editor_check(context, error) < 0 ? -1 : copy_check_requested(context, error);
}

static int
provide_image(struct context *context, SandboxTemplate *template, struct error *error)
{
    if (stage_is_root(template->image))
        return stage_root(context, template, error);

    template->image = build_if_path(context, template->image, error);
    return template->image == NULL ? -1 : 0;
}

static int
run_create(struct context *context, struct error *error)
{
    CreateSandboxRequest request = CREATE_SANDBOX_REQUEST__INIT;
    bool keep = !options_has(&context->options, "no-keep");
    const char *port = options_get(&context->options, "forward");
    cleanup_forward struct forward forward = { .listener = -1 };

    if (check_flags(context, error) < 0 ||
        (port != NULL && forward_listen(context, port, &forward, error) < 0) ||
        read_request(context, &request, error) < 0 || context_connect(context, error) == NULL)
        return -1;

    if (request.spec->template_ != NULL &&
        provide_image(context, request.spec->template_, error) < 0)
        return -1;

    workload_warn_of_secrets(context, MAP_ENTRIES(request.spec, environment),
                             request.spec->n_environment);
    if (!keep && interrupt_defer(error) < 0)
        return -1;

    Sandbox *sandbox = create(context, &request, error);
    if (sandbox == NULL)
        return -1;
    return keep ? use_and_keep(context, sandbox, &forward, error)
                : use_and_delete(context, sandbox, &forward, error);
}

static const struct flag create_flags[] = {
    { "name", 0, "NAME", NULL, "What to call it; by default, a made-up name" },
    { "from", 0, "IMAGE", NULL, "An image, a Dockerfile or folder to build, or a root as a tar" },
    { "from-snapshot", 0, "SNAPSHOT", NULL, "Start with the files that a snapshot has kept" },
    { "template", 0, "NAME", NULL, "Take its image, limits and variables from a template" },
    { "policy", 0, "FILE", "OPENSHELL_SANDBOX_POLICY", "What it may read, write and reach" },
    { "driver", 0, "NAME", NULL, "Which of the gateway's drivers runs it" },
    { "cpu", 0, "N", NULL, "Limit its processors, such as 2 or 500m" },
    { "memory", 0, "SIZE", NULL, "Limit its memory, such as 512Mi or 4Gi" },
    { "disk", 0, "SIZE", NULL, "Limit its files, such as 10Gi" },
    { "gpu", 0, "[N]", NULL, "Give it a GPU, or N of them" },
    { "label", 0, "KEY=VALUE", NULL, "Add a label; may be repeated" },
    { "env", 0, "KEY=VALUE", NULL, "Set a variable, never a secret; may be repeated" },
    { "provider", 0, "NAME", NULL, "Let it use a provider's secrets; may be repeated" },
    { "no-credential-warnings", 0, NULL, NULL, "Do not warn of a variable that looks secret" },
    { "mount", 0, "HOST:DEST[:ro]", NULL, "Share a folder of the gateway's host; may be repeated" },
    TERMS_FLAGS,
    { "upload", 0, "PATH[:TO]", NULL, "Copy a file or folder in first; may be repeated" },
    { "no-git-ignore", 0, NULL, NULL, "Also upload .git, and what git ignores" },
    { "forward", 0, "[ADDRESS:]PORT", NULL, "Forward this local port to it, in the background" },
    EDITOR_FLAG,
    { "driver-config-json", 0, "JSON", NULL, "Settings for drivers, under each one's name" },
    { "approval-mode", 0, "MODE", NULL, NULL },
    { "auto-providers", 0, NULL, NULL, "Create a missing provider that is named after a type" },
    { "no-auto-providers", 0, NULL, NULL, NULL },
    { "detach", 0, NULL, NULL, "Return once it is Ready; the command runs on" },
    { "restart-policy", 0, "never|on-failure|always", NULL, "When to restart a detached command" },
    { "keep", 0, NULL, NULL, "Keep it after the command ends, as is the default" },
    { "no-keep", 0, NULL, NULL, "Delete it when the command or shell ends" },
    { "tty", 0, NULL, NULL, "Give the command a terminal even if you are not at one" },
    { "no-tty", 0, NULL, NULL, "Give the command no terminal" },
    { 0 },
};

const struct command sandbox_create_command = {
    .name = "create",
    .summary = "Create a sandbox",
    .details = "Once it is Ready, this runs the command in it and returns that command's status.\n"
               "With no command it opens a shell, if you are at a terminal.\n",
    .examples =
        TEXTS("sandbox create --name work", "sandbox create --no-keep -- python3 -c 'print(6 * 7)'",
              "sandbox create --upload . --no-keep -- make test",
              "sandbox create --name web --memory 1Gi --detach -- python3 -m http.server"),
    .trailing = TRAILING_OPTIONAL,
    .flags = create_flags,
    .conflicts = TEXTS("keep no-keep", "detach no-keep", "output no-keep", "tty no-tty",
                       "auto-providers no-auto-providers", "editor no-keep",
                       "require-approval no-require-approval", "from from-snapshot",
                       "template from", "template cpu", "template memory", "template disk",
                       "template gpu", "template driver-config-json"),
    .has_output = true,
    .run = run_create,
};
