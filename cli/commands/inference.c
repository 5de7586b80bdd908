/* inference set, update, get and delete. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

#define INFERENCE(name, reply) METHOD("openshell.inference.v1.Inference", name, reply)
#define DEFAULT_TIMEOUT_SECONDS 60

static bool
is_system(const struct context *context)
{
    return options_has(&context->options, "system");
}

static const char *
route_name(const struct context *context)
{
    return is_system(context) ? "sandbox-system" : "inference.local";
}

static const char *
title(const struct context *context)
{
    return is_system(context) ? "System inference" : "Inference";
}

static GetInferenceRouteResponse *
get_route(struct context *context, struct error *error)
{
    GetInferenceRouteRequest request = GET_INFERENCE_ROUTE_REQUEST__INIT;

    request.workspace = context_workspace(context);
    request.route_name = route_name(context);
    return context_call(context, INFERENCE(GetInferenceRoute, get_inference_route_response),
                        &request, error);
}

static void
print_route(const GetInferenceRouteResponse *route)
{
    bool usual = route->timeout_secs == 0;

    output_field("Workspace", STYLE_PLAIN, "%s", route->workspace);
    output_field("Route", STYLE_PLAIN, "%s", route->route_name);
    output_field("Provider", STYLE_PLAIN, "%s", route->provider_name);
    output_field("Model", STYLE_PLAIN, "%s", route->model_id);
    output_field("Version", STYLE_PLAIN, "%" PRIu64, route->version);
    output_field("Timeout", STYLE_PLAIN, "%" PRIu64 "s%s",
                 usual ? DEFAULT_TIMEOUT_SECONDS : route->timeout_secs, usual ? " (default)" : "");
}

static json_t *
document_of(const GetInferenceRouteResponse *route)
{
    json_t *document = json_object();

    document_put_text(document, "workspace", route->workspace);
    document_put_text(document, "route", route->route_name);
    document_put_text(document, "provider", route->version == 0 ? NULL : route->provider_name);
    document_put_text(document, "model", route->version == 0 ? NULL : route->model_id);
    document_put_number(document, "version", (int64_t)route->version);
    document_put_number(document, "timeout_secs", (int64_t)route->timeout_secs);
    return document;
}

static int
run_get(struct context *context, struct error *error)
{
    GetInferenceRouteResponse unset = GET_INFERENCE_ROUTE_RESPONSE__INIT;
    const GetInferenceRouteResponse *route = get_route(context, error);

    /* A missing workspace or gateway has the same code, but its message names no route. */
    if (route == NULL &&
        (error->code != ERROR_NOT_FOUND || strstr(error->message, route_name(context)) == NULL))
        return -1;

    unset.workspace = context_workspace(context);
    unset.route_name = route_name(context);
    if (context->format != FORMAT_TABLE)
        return document_print(document_of(route ? route : &unset), context->format, stdout, error);

    output_heading(arena_printf(&context->arena, "%s:", title(context)));
    if (route == NULL)
        output_line(stdout, STYLE_DIM, "  Not configured");
    else
        print_route(route);
    return 0;
}

/* What the flags leave out stays as the request has it. */
static int
set_route(struct context *context, SetInferenceRouteRequest *request, const char *verb,
          struct error *error)
{
    const struct options *options = &context->options;

    if (options_has(options, "provider"))
        request->provider_name = options_get(options, "provider");
    if (options_has(options, "model"))
        request->model_id = options_get(options, "model");
    if (context_number(context, "timeout", 0, UINT32_MAX, &request->timeout_secs, error) < 0)
        return -1;
    request->workspace = context_workspace(context);
    request->route_name = route_name(context);
    request->no_verify = options_has(options, "no-verify");

    cleanup_call struct call *call =
        context_start(context, INFERENCE(SetInferenceRoute, set_inference_route_response), request,
                      CONTEXT_SLOW_MS, error);
    const SetInferenceRouteResponse *reply =
        call == NULL ? NULL : context_finish(context, call, "Trying the model", error);
    if (reply == NULL)
        return -1;

    output_heading(arena_printf(&context->arena, "%s %s:", title(context), verb));
    print_route(&(GetInferenceRouteResponse){
        .workspace = reply->workspace,
        .route_name = reply->route_name,
        .provider_name = reply->provider_name,
        .model_id = reply->model_id,
        .version = reply->version,
        .timeout_secs = reply->timeout_secs,
    });
    for (size_t i = 0; i < reply->n_validated_endpoints; i++)
        output_field("Validated", STYLE_GOOD, "%s (%s)", reply->validated_endpoints[i]->url,
                     reply->validated_endpoints[i]->protocol);
    return 0;
}

static int
run_set(struct context *context, struct error *error)
{
    SetInferenceRouteRequest request = SET_INFERENCE_ROUTE_REQUEST__INIT;

    if (!options_has(&context->options, "provider") || !options_has(&context->options, "model"))
        return context_misuse(context, error, "--provider and --model are required");
    return set_route(context, &request, "configured", error);
}

static int
run_update(struct context *context, struct error *error)
{
    SetInferenceRouteRequest request = SET_INFERENCE_ROUTE_REQUEST__INIT;
    const struct options *options = &context->options;

    if (!options_has(options, "provider") && !options_has(options, "model") &&
        !options_has(options, "timeout"))
        return context_misuse(context, error, "give --provider, --model or --timeout");

    const GetInferenceRouteResponse *route = get_route(context, error);
    if (route == NULL)
        return -1;

    request.provider_name = route->provider_name;
    request.model_id = route->model_id;
    request.timeout_secs = route->timeout_secs;
    return set_route(context, &request, "updated", error);
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteInferenceRouteRequest request = DELETE_INFERENCE_ROUTE_REQUEST__INIT;

    request.workspace = context_workspace(context);
    request.route_name = route_name(context);

    const DeleteInferenceRouteResponse *reply = context_call(
        context, INFERENCE(DeleteInferenceRoute, delete_inference_route_response), &request, error);
    if (reply == NULL)
        return -1;

    output_line(stdout, STYLE_PLAIN, "%s route %s.", title(context),
                reply->deleted ? "deleted" : "was not set");
    return 0;
}

/* clang-format off */
#define SYSTEM_FLAG { "system", 0, NULL, NULL, "OpenShell's second route, which no sandbox uses" }
/* clang-format on */

static const struct flag set_flags[] = {
    { "provider", 0, "NAME", NULL, "Whose server and key to use" },
    { "model", 0, "MODEL", NULL, "The model, in place of the one that a request names" },
    { "timeout", 0, "SECONDS", NULL, "How long an answer may take to begin; 0 is 60" },
    { "no-verify", 0, NULL, NULL, "Do not try the model first" },
    SYSTEM_FLAG,
    { 0 },
};

static const struct flag route_flags[] = { SYSTEM_FLAG, { 0 } };

static const struct command set_command = {
    .name = "set",
    .summary = "Choose the provider and model",
    .details = "The gateway first sends the model one short request, and saves the route only if\n"
               "that succeeds.\n",
    .examples = TEXTS("inference set --provider ollama --model llama3.2"),
    .flags = set_flags,
    .run = run_set,
};

static const struct command update_command = {
    .name = "update",
    .summary = "Change part of the route",
    .examples = TEXTS("inference update --model qwen3", "inference update --timeout 300"),
    .flags = set_flags,
    .run = run_update,
};

static const struct command get_command = {
    .name = "get",
    .summary = "Show the route",
    .examples = TEXTS("inference get", "inference get --output json"),
    .flags = route_flags,
    .has_output = true,
    .run = run_get,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Remove the route",
    .examples = TEXTS("inference delete"),
    .flags = route_flags,
    .run = run_delete,
};

static const struct command *const commands[] = {
    /* clang-format off */
    &set_command,
    &get_command,
    &update_command,
    &delete_command,
    NULL,
    /* clang-format on */
};

const struct command inference_command = {
    .name = "inference",
    .summary = "Choose the model that sandboxes reach at https://inference.local",
    .examples = TEXTS("inference set --provider ollama --model llama3.2", "inference get"),
    .children = commands,
};
