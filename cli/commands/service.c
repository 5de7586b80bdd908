#include "base/number.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/listing.h"

#define MODE(name) SERVICE_AUTHORIZATION_MODE__SERVICE_AUTHORIZATION_MODE_##name
#define TITLES "SANDBOX,SERVICE,TARGET,URL"

static const ServiceEndpoint *
endpoint_of(const ServiceEndpointResponse *service)
{
    static const ServiceEndpoint none = SERVICE_ENDPOINT__INIT;

    return service->endpoint != NULL ? service->endpoint : &none;
}

static const ObjectMeta *
metadata_of(const void *service)
{
    static const ObjectMeta none = OBJECT_META__INIT;
    const ServiceEndpoint *endpoint = endpoint_of(service);

    return endpoint->metadata != NULL ? endpoint->metadata : &none;
}

static void
service_row(struct grid *grid, const void *item)
{
    const ServiceEndpointResponse *service = item;
    const ServiceEndpoint *endpoint = endpoint_of(service);

    grid_add(grid, STYLE_PLAIN, endpoint->sandbox);
    grid_add(grid, STYLE_PLAIN, text_empty(endpoint->name) ? "-" : endpoint->name);
    grid_add(grid, STYLE_PLAIN, arena_printf(grid->arena, "127.0.0.1:%u", endpoint->target_port));
    grid_add(grid, STYLE_PLAIN, service->url);
}

static json_t *
service_document(UNUSED struct context *context, const void *item)
{
    const ServiceEndpointResponse *service = item;
    const ServiceEndpoint *endpoint = endpoint_of(service);
    bool passes_bearer = endpoint->authorization_mode == MODE(BEARER_PASSTHROUGH);
    json_t *document = json_object();

    document_put_text(document, "workspace", metadata_of(service)->workspace);
    document_put_text(document, "sandbox", endpoint->sandbox);
    document_put_text(document, "service", endpoint->name);
    json_object_set_new(document, "target_port", json_integer(endpoint->target_port));
    document_put_text(document, "authorization_mode",
                      passes_bearer ? "bearer_passthrough" : "strip");
    document_put_text(document, "url", service->url);
    return document;
}

static const char *
optional_operand(const struct context *context, size_t index)
{
    const char *operand = context_operand(context, index);

    return operand != NULL ? operand : "";
}

static int
read_exposure(struct context *context, ExposeServiceRequest *request, struct error *error)
{
    const char *mode = options_get(&context->options, "authorization-mode");
    const char *port = context_operand(context, 1);
    uint64_t number;

    if (number_parse(port, 1, UINT16_MAX, &number, error) < 0)
        return context_misuse(context, error, "\"%s\" is not a port from 1 to 65535", port);
    if (mode != NULL && text_equal(mode, "bearer-passthrough"))
        request->authorization_mode = MODE(BEARER_PASSTHROUGH);
    else if (mode != NULL && !text_equal(mode, "strip"))
        return context_misuse(context, error,
                              "--authorization-mode: \"%s\" is not one of: strip, "
                              "bearer-passthrough",
                              mode);

    request->workspace_scope = context_scope(context);
    request->sandbox = context_operand(context, 0);
    request->target_port = (uint32_t)number;
    request->name = optional_operand(context, 2);
    request->domain = true;
    return 0;
}

static int
run_expose(struct context *context, struct error *error)
{
    ExposeServiceRequest request = EXPOSE_SERVICE_REQUEST__INIT;

    if (read_exposure(context, &request, error) < 0)
        return -1;

    const ServiceEndpointResponse *service =
        context_call(context, OPENSHELL(ExposeService, service_endpoint_response), &request, error);
    if (service == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(service_document(context, service), context->format, stdout, error);

    if (text_empty(request.name))
        output_done(stdout, "Exposed sandbox %s -> 127.0.0.1:%u", request.sandbox,
                    request.target_port);
    else
        output_done(stdout, "Exposed service %s on sandbox %s -> 127.0.0.1:%u", request.name,
                    request.sandbox, request.target_port);
    output_field("URL", STYLE_PLAIN, "%s", service->url);
    return 0;
}

static int
run_list(struct context *context, struct error *error)
{
    ListServicesRequest request = LIST_SERVICES_REQUEST__INIT;
    const char *sandbox = optional_operand(context, 0);
    const struct listing listing = {
        .method = OPENSHELL(ListServices, list_services_response),
        .titles = TITLES,
        .none = text_empty(sandbox)
                    ? "No services exposed."
                    : arena_printf(&context->arena, "No services exposed for sandbox %s.", sandbox),
        .row = service_row,
        .document = service_document,
        .metadata = metadata_of,
    };

    request.sandbox = sandbox;
    request.workspace_scope = listing_scope(context);
    return listing_print(context, &listing, &request.base, error);
}

static int
run_get(struct context *context, struct error *error)
{
    GetServiceRequest request = GET_SERVICE_REQUEST__INIT;
    struct grid grid = grid_start(&context->arena, TITLES);

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    request.name = optional_operand(context, 1);
    const ServiceEndpointResponse *service =
        context_call(context, OPENSHELL(GetService, service_endpoint_response), &request, error);
    if (service == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(service_document(context, service), context->format, stdout, error);

    service_row(&grid, service);
    grid_print(&grid, stdout);
    return 0;
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteServiceRequest request = DELETE_SERVICE_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    request.name = optional_operand(context, 1);
    if (context_call(context, OPENSHELL(DeleteService, delete_service_response), &request, error) ==
        NULL)
        return -1;

    if (text_empty(request.name))
        output_done(stdout, "Deleted exposed sandbox %s", request.sandbox);
    else
        output_done(stdout, "Deleted service %s on sandbox %s", request.name, request.sandbox);
    return 0;
}

static const struct flag expose_flags[] = {
    { "authorization-mode", 0, "strip|bearer-passthrough", NULL,
      "Whether a caller's bearer token reaches the server [default: strip]" },
    { 0 },
};

static const struct command expose_command = {
    .name = "expose",
    .summary = "Give an HTTP server on a sandbox's loopback a URL",
    .details = "Exposing a name again changes its port, and keeps its URL.\n",
    .examples = TEXTS("service expose work 8080", "service expose work 3000 web"),
    .operands = "SANDBOX PORT [SERVICE]",
    .flags = expose_flags,
    .has_output = true,
    .run = run_expose,
};

static const struct flag list_flags[] = {
    { "all-workspaces", 0, NULL, NULL, "Those of every workspace" },
    LISTING_FLAGS,
    { 0 },
};

static const struct command list_command = {
    .name = "list",
    .summary = "List services, with their URLs",
    .examples = TEXTS("service list", "service list work --output json"),
    .operands = "[SANDBOX]",
    .flags = list_flags,
    .has_output = true,
    .run = run_list,
};

static const struct command get_command = {
    .name = "get",
    .summary = "Show a service",
    .examples = TEXTS("service get work web"),
    .operands = "SANDBOX [SERVICE]",
    .has_output = true,
    .run = run_get,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Take a service's URL away, and cut its connections",
    .examples = TEXTS("service delete work web"),
    .operands = "SANDBOX [SERVICE]",
    .run = run_delete,
};

const struct command service_command = {
    .name = "service",
    .aliases = TEXTS("svc"),
    .summary = "Give servers in sandboxes URLs",
    .examples = TEXTS("service expose work 8080", "service list"),
    .children = (const struct command *const[]){ &expose_command, &list_command, &get_command,
                                                 &delete_command, NULL },
};
