/* `gateway add`: registers a gateway by its certificates, or by its OpenID provider. */
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "cli/bearer.h"
#include "cli/command.h"
#include "cli/commands/gateway.h"
#include "cli/output.h"

#define MAX_PEM_SIZE MIB

static const char *
read_pem(struct arena *arena, const char *folder, const char *name, struct error *error)
{
    return file_read_text(AT_FDCWD, arena_printf(arena, "%s/%s", folder, name), MAX_PEM_SIZE, arena,
                          error);
}

static int
read_for_login(struct context *context, const char *folder, struct registration *gateway,
               struct error *error)
{
    gateway->ca = read_pem(&context->arena, folder, "ca.crt", error);
    if (options_has(&context->options, "certs"))
        return gateway->ca == NULL ? -1 : 0;

    /* They are not used, but what is in the gateway's folder already is not ours to remove. */
    gateway->certificate = read_pem(&context->arena, folder, "tls.crt", error);
    gateway->key = read_pem(&context->arena, folder, "tls.key", error);
    return 0;
}

static int
read_certificates(struct context *context, struct registration *gateway, struct error *error)
{
    struct arena *arena = &context->arena;
    const char *folder = options_get(&context->options, "certs");

    if (folder == NULL) {
        const char *own = registry_folder(arena, gateway->name, error);
        if (own == NULL)
            return -1;
        folder = arena_printf(arena, "%s/mtls", own);
    }

    if (registry_has_login(gateway))
        return read_for_login(context, folder, gateway, error);
    if ((gateway->ca = read_pem(arena, folder, "ca.crt", error)) != NULL &&
        (gateway->certificate = read_pem(arena, folder, "tls.crt", error)) != NULL &&
        (gateway->key = read_pem(arena, folder, "tls.key", error)) != NULL)
        return 0;

    const struct error cause = *error;
    return error_set(error, cause.code,
                     "mTLS certificates for gateway '%s' were not found: %s\n"
                     "Name the folder that holds ca.crt, tls.crt and tls.key with: --certs FOLDER",
                     gateway->name, cause.message);
}

/* ssh://USER@HOST:PORT is OpenShell's way to write https://HOST:PORT --remote USER@HOST. */
static const char *
plain_url(struct arena *arena, const char *url)
{
    const char *rest = text_after(url, "ssh://");
    const char *at = strrchr(url, '@');

    return rest == NULL ? url : arena_printf(arena, "https://%s", at == NULL ? rest : at + 1);
}

static int
describe_login(struct context *context, struct registration *gateway, struct error *error)
{
    struct registration_oidc *oidc = &gateway->oidc;

    *oidc = (struct registration_oidc){
        .issuer = options_get(&context->options, "oidc-issuer"),
        .client_id = options_get(&context->options, "oidc-client-id"),
        .audience = options_get(&context->options, "oidc-audience"),
        .scopes = options_get(&context->options, "oidc-scopes"),
    };
    if (oidc->issuer == NULL && (oidc->client_id || oidc->audience || oidc->scopes))
        return context_misuse(context, error, "the other --oidc flags need --oidc-issuer");
    if (oidc->issuer == NULL)
        return 0;

    gateway->auth_mode = "oidc";
    if (oidc->client_id == NULL)
        oidc->client_id = REGISTRY_OIDC_CLIENT;
    return 0;
}

static int
describe_new(struct context *context, struct registration *gateway, struct error *error)
{
    const struct options *options = &context->options;
    struct endpoint endpoint;
    struct registration existing;

    if (endpoint_parse(plain_url(&context->arena, context_operand(context, 0)), &endpoint, error) <
        0)
        return -1;

    bool loopback = host_is_loopback(endpoint.host);
    *gateway = (struct registration){
        .name = options_get(options, "name"),
        .endpoint = arena_printf(&context->arena, "https://%s", endpoint.authority),
        .auth_mode = "mtls",
        .port = endpoint.port,
        .is_remote =
            options_has(options, "remote") || (!loopback && !options_has(options, "local")),
    };
    if (gateway->name == NULL)
        gateway->name = loopback ? "openshell" : arena_strdup(&context->arena, endpoint.host);

    if (describe_login(context, gateway, error) < 0 ||
        registry_check_name(gateway->name, error) < 0)
        return -1;
    if (registry_find(&context->arena, gateway->name, &existing, error) == 0)
        return error_set(error, ERROR_ALREADY_EXISTS,
                         "Gateway '%s' already exists\n"
                         "Choose another name with --name, or first run: %s gateway remove %s",
                         gateway->name, output_program(), gateway->name);
    return read_certificates(context, gateway, error);
}

/* As with NVIDIA's CLI, a machine with no browser may be registered now and get its token later. */
static int
log_in_or_withdraw(const char *name, struct error *error)
{
    struct error ignored;

    if (bearer_log_in(name, error) == 0)
        return 0;
    if (login_is_headless()) {
        output_warning("%s", error->message);
        return 0;
    }
    (void)registry_withdraw(name, &ignored);
    return -1;
}

static int
run_add(struct context *context, struct error *error)
{
    const HealthRequest request = HEALTH_REQUEST__INIT;
    struct registration gateway = { 0 };

    if (describe_new(context, &gateway, error) < 0 || registry_write(&gateway, error) < 0 ||
        (registry_has_login(&gateway) && log_in_or_withdraw(gateway.name, error) < 0) ||
        registry_select(gateway.name, error) < 0)
        return -1;

    output_done(stderr, "Gateway '%s' added and set as active", gateway.name);
    gateway_warn_if_overridden(gateway.name);

    context->gateway = gateway;
    if (context_call(context, OPENSHELL(Health, health_response), &request, error) == NULL)
        output_warning("%s", error->message);
    return 0;
}

static const struct flag add_flags[] = {
    { "name", 0, "NAME", NULL, "What to call it; by default, its host" },
    { "certs", 0, "FOLDER", NULL, "Copy ca.crt, tls.crt and tls.key from here" },
    { "local", 0, NULL, NULL, "List it as running on this machine" },
    { "remote", 0, "HOST", NULL, "List it as running on another machine" },
    { "oidc-issuer", 0, "URL", NULL, "Log in with this OpenID provider" },
    { "oidc-client-id", 0, "ID", NULL, "The CLI's name there [default: " REGISTRY_OIDC_CLIENT "]" },
    { "oidc-audience", 0, "NAME", NULL, "The audience to ask for" },
    { "oidc-scopes", 0, "SCOPES", NULL, "The scopes to ask for, with spaces between" },
    { 0 },
};

const struct command gateway_add_command = {
    .name = "add",
    .summary = "Register a gateway by its certificates or its OpenID provider",
    .details = "Without --certs, they must be in ~/.config/openshell/gateways/NAME/mtls/ already.\n"
               "A login needs only ca.crt, and not that if the system trusts the gateway's CA.\n",
    .examples =
        TEXTS("gateway add https://gateway.example.com:17670 --name staging --certs ./mtls",
              "gateway add https://gw.example.com:17673 --oidc-issuer https://id.example.com"),
    .operands = "ENDPOINT",
    .flags = add_flags,
    .conflicts = TEXTS("local remote"),
    .run = run_add,
};
