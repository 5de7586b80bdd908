#include "cli/command.h"
#include "cli/output.h"

static int
show_unconfigured(struct context *context, struct error *error)
{
    if (context->format != FORMAT_TABLE)
        return document_print(json_pack("{ss}", "status", "not_configured"), context->format,
                              stdout, error);

    output_heading("Gateway Status");
    output_field("Status", STYLE_BUSY, "No gateway configured.");
    puts("\nStart one, which registers itself, with: openshell-gateway");
    puts("Or join another machine's with: openshell gateway join TOKEN");
    return 0;
}

static const char *
provider_of(const struct registration *gateway)
{
    return registry_has_login(gateway) ? "OIDC" : "mTLS transport";
}

/* `health` is NULL if the call failed with `cause`. */
static json_t *
status_document(const struct registration *gateway, const HealthResponse *health,
                const struct error *cause)
{
    json_t *document = json_object();
    json_t *authentication = json_object();

    document_put_text(document, "gateway", gateway->name);
    document_put_text(document, "server", gateway->endpoint);
    document_put_text(document, "status", health != NULL ? "connected" : "disconnected");
    json_object_set_new(document, "authentication", authentication);

    if (health != NULL) {
        document_put_text(authentication, "status", "authenticated");
        document_put_text(authentication, "provider", provider_of(gateway));
        document_put_text(document, "version", health->version);
        return document;
    }

    bool refused = cause->code == ERROR_UNAUTHENTICATED;
    document_put_text(authentication, "status", refused ? "failed" : "unverified");
    document_put_text(authentication, refused ? "error" : "reason", cause->message);
    document_put_text(document, "error", cause->message);
    return document;
}

static void
print_status(const struct registration *gateway, const HealthResponse *health)
{
    output_heading("Server Status");
    output_field("Gateway", STYLE_PLAIN, "%s", gateway->name);
    output_field("Server", STYLE_PLAIN, "%s", gateway->endpoint);

    if (health == NULL) {
        output_field("Status", STYLE_BAD, "Disconnected");
        return;
    }
    output_field("Status", STYLE_GOOD, "Connected");
    output_field("Authentication", STYLE_PLAIN, "Authenticated (%s)", provider_of(gateway));
    output_field("Version", STYLE_PLAIN, "%s", health->version);
}

static int
run_status(struct context *context, struct error *error)
{
    const HealthRequest request = HEALTH_REQUEST__INIT;
    const struct registration *gateway = context_gateway(context, error);

    if (gateway == NULL) {
        bool was_named = options_has(&context->options, "gateway");

        return error->code != ERROR_NOT_FOUND || was_named ? -1 : show_unconfigured(context, error);
    }

    const HealthResponse *health =
        context_call(context, OPENSHELL(Health, health_response), &request, error);

    if (context->format == FORMAT_TABLE)
        print_status(gateway, health);
    else if (document_print(status_document(gateway, health, error), context->format, stdout,
                            error) < 0)
        return -1;
    return health == NULL ? -1 : 0;
}

const struct command status_command = {
    .name = "status",
    .summary = "Check that the gateway answers",
    .examples = TEXTS("status", "status --gateway staging --output json"),
    .has_output = true,
    .run = run_status,
};
