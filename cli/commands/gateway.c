#include <limits.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/gateway.h"
#include "cli/exec.h"
#include "cli/output.h"

static const char *
type_of(const struct registration *gateway)
{
    return gateway->is_remote ? "remote" : "local";
}

static const char *
auth_of(const struct registration *gateway)
{
    return gateway->auth_mode == NULL ? "mtls" : gateway->auth_mode;
}

/* The gateway that other commands would use, whether or not it is registered; or "". */
static const char *
active_name(struct context *context)
{
    struct error ignored;
    const char *name = options_get(&context->options, "gateway");

    if (name == NULL)
        name = registry_active(&context->arena, &ignored);
    return name == NULL ? "" : name;
}

static json_t *
gateway_document(const struct registration *gateway, bool active)
{
    json_t *document = json_object();

    document_put_text(document, "name", gateway->name);
    document_put_text(document, "endpoint", gateway->endpoint);
    document_put_text(document, "type", type_of(gateway));
    document_put_text(document, "source", "user");
    document_put_text(document, "auth", auth_of(gateway));
    json_object_set_new(document, "active", json_boolean(active));
    json_object_set_new(document, "is_remote", json_boolean(gateway->is_remote));
    return document;
}

static void
add_row(struct grid *grid, const struct registration *gateway, bool active)
{
    enum style style = active ? STYLE_GOOD : STYLE_PLAIN;

    grid_add(grid, style, arena_printf(grid->arena, "%c %s", active ? '*' : ' ', gateway->name));
    grid_add(grid, style, gateway->endpoint);
    grid_add(grid, style, type_of(gateway));
    grid_add(grid, style, auth_of(gateway));
}

static int
run_list(struct context *context, struct error *error)
{
    struct strings names = { 0 };

    if (registry_list(&context->arena, &names, error) < 0)
        return -1;

    const char *active = active_name(context);
    struct grid grid = grid_start(&context->arena, "  NAME,ENDPOINT,TYPE,AUTH");
    json_t *documents = json_array();

    for (size_t i = 0; i < names.count; i++) {
        struct registration gateway;

        if (registry_find(&context->arena, names.items[i], &gateway, error) < 0) {
            output_warning("%s", error->message);
            continue;
        }
        add_row(&grid, &gateway, text_equal(gateway.name, active));
        json_array_append_new(documents,
                              gateway_document(&gateway, text_equal(gateway.name, active)));
    }

    if (context->format != FORMAT_TABLE)
        return document_print(documents, context->format, stdout, error);

    json_decref(documents);
    if (names.count > 0)
        grid_print(&grid, stdout);
    else
        puts("No gateways found.\nStart one, which registers itself, with: openshell-gateway");
    return 0;
}

void
gateway_warn_if_overridden(const char *name)
{
    const char *variable = getenv("OPENSHELL_GATEWAY");

    if (!text_empty(variable) && !text_equal(variable, name))
        output_warning("OPENSHELL_GATEWAY=%s overrides this selection until you unset it",
                       variable);
}

/* Returns the name that is typed; an empty line keeps the active one. */
static const char *
ask_for_name(struct context *context, struct error *error)
{
    char line[NAME_MAX + 2];

    output_text(stderr, STYLE_BOLD, "Gateway to use [%s]: ", active_name(context));
    if (fgets(line, sizeof(line), stdin) == NULL) {
        error_set(error, ERROR_CANCELLED, "no gateway was chosen");
        return NULL;
    }

    struct strings typed = text_split(&context->arena, line, '\n');
    return typed.count == 0 || text_empty(typed.items[0]) ? active_name(context) : typed.items[0];
}

static int
run_select(struct context *context, struct error *error)
{
    const char *name = context_operand(context, 0);

    if (name == NULL && run_list(context, error) < 0)
        return -1;
    if (name == NULL && !exec_wants_tty(context)) {
        output_line(stderr, STYLE_PLAIN, "Select a gateway with: %s gateway select NAME",
                    output_program());
        return 0;
    }

    if (name == NULL)
        name = ask_for_name(context, error);
    if (name == NULL || registry_select(name, error) < 0)
        return -1;
    output_done(stderr, "Active gateway set to '%s'", name);
    gateway_warn_if_overridden(name);
    return 0;
}

static int
run_remove(struct context *context, struct error *error)
{
    const char *name = context_operand(context, 0);

    if (name == NULL)
        name = options_get(&context->options, "gateway");
    if (name == NULL)
        name = registry_active(&context->arena, error);
    if (name == NULL || registry_remove(name, error) < 0)
        return -1;

    output_done(stderr, "Gateway registration '%s' removed.", name);
    return 0;
}

static const char *
health_name(ServiceStatus status)
{
    switch (status) {
    case SERVICE_STATUS__SERVICE_STATUS_HEALTHY:
        return "healthy";
    case SERVICE_STATUS__SERVICE_STATUS_DEGRADED:
        return "degraded";
    case SERVICE_STATUS__SERVICE_STATUS_UNHEALTHY:
        return "unhealthy";
    default:
        return "unknown";
    }
}

static json_t *
info_document(const struct registration *gateway, const GetGatewayInfoResponse *info)
{
    json_t *document = json_object();
    json_t *drivers = json_array();

    for (size_t i = 0; i < info->n_compute_drivers; i++) {
        const ComputeDriverInfo *driver = info->compute_drivers[i];
        json_t *capabilities = json_object();
        json_t *entry = json_object();

        if (driver->capabilities != NULL) {
            document_put_text(capabilities, "driver_name", driver->capabilities->driver_name);
            document_put_text(capabilities, "driver_version", driver->capabilities->driver_version);
        }
        document_put_text(entry, "name", driver->name);
        json_object_set_new(entry, "capabilities", capabilities);
        json_array_append_new(drivers, entry);
    }

    document_put_text(document, "gateway", gateway->name);
    document_put_text(document, "server", gateway->endpoint);
    document_put_text(document, "auth", NULL);
    document_put_text(document, "status", health_name(info->status));
    document_put_text(document, "version", info->gateway_version);
    json_object_set_new(document, "compute_drivers", drivers);
    return document;
}

static int
run_info(struct context *context, struct error *error)
{
    const GetGatewayInfoRequest request = GET_GATEWAY_INFO_REQUEST__INIT;

    context_rename_flag(context, "name", "gateway");

    const GetGatewayInfoResponse *info = context_call(
        context, OPENSHELL(GetGatewayInfo, get_gateway_info_response), &request, error);
    if (info == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(info_document(&context->gateway, info), context->format, stdout,
                              error);

    output_heading("Gateway Info");
    output_field("Gateway", STYLE_PLAIN, "%s", context->gateway.name);
    output_field("Server", STYLE_PLAIN, "%s", context->gateway.endpoint);
    output_field("Status",
                 info->status == SERVICE_STATUS__SERVICE_STATUS_HEALTHY ? STYLE_GOOD : STYLE_BAD,
                 "%s", health_name(info->status));
    output_field("Version", STYLE_PLAIN, "%s", info->gateway_version);

    output_line(stdout, STYLE_DIM, "  Compute drivers:");
    for (size_t i = 0; i < info->n_compute_drivers; i++) {
        const ComputeDriverInfo *driver = info->compute_drivers[i];

        output_text(stdout, STYLE_PLAIN, "    %s", driver->name);
        if (driver->capabilities != NULL && !text_empty(driver->capabilities->driver_version))
            output_text(stdout, STYLE_DIM, " %s", driver->capabilities->driver_version);
        output_line(stdout, STYLE_PLAIN, "%s", i == 0 ? " (default)" : "");
    }
    return 0;
}

static const struct command list_command = {
    .name = "list",
    .summary = "List the registered gateways",
    .examples = TEXTS("gateway list"),
    .has_output = true,
    .run = run_list,
};

static const struct command select_command = {
    .name = "select",
    .summary = "Choose the gateway that commands and SDKs use",
    .examples = TEXTS("gateway select staging"),
    .operands = "[GATEWAY]",
    .run = run_select,
};

static const struct command remove_command = {
    .name = "remove",
    .summary = "Forget a gateway and its certificates",
    .details = "The gateway itself and its sandboxes are not touched.\n",
    .examples = TEXTS("gateway remove staging"),
    .operands = "[GATEWAY]",
    .run = run_remove,
};

static const struct flag info_flags[] = {
    { "name", 0, "GATEWAY", NULL, NULL }, /* --gateway, in NVIDIA's CLI 0.0.72 */
    { 0 },
};

static const struct command info_command = {
    .name = "info",
    .summary = "Show a gateway's version, health and drivers",
    .examples = TEXTS("gateway info", "gateway info --output json"),
    .flags = info_flags,
    .has_output = true,
    .run = run_info,
};

extern const struct command gateway_add_command, join_command, login_command, logout_command;

static const struct command *const commands[] = {
    /* clang-format off */
    &list_command,
    &select_command,
    &join_command,
    &gateway_add_command,
    &remove_command,
    &info_command,
    &login_command,
    &logout_command,
    NULL,
    /* clang-format on */
};

const struct command gateway_command = {
    .name = "gateway",
    .aliases = TEXTS("gw"),
    .summary = "Register, choose and inspect gateways",
    .examples = TEXTS("gateway list", "gateway select staging"),
    .children = commands,
};
