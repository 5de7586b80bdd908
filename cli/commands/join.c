/* `gateway join`: from a token to a registered gateway. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "certs/certs.h"
#include "certs/issue.h"
#include "certs/token.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/renewal.h"
#include "config/folders.h"

static int
read_token(struct context *context, struct token *token, struct error *error)
{
    cleanup_buffer struct buffer input = { 0 };
    const char *text = context_operand(context, 0);

    if (text_equal(text, "-")) {
        ssize_t got;

        while ((got = buffer_read(&input, STDIN_FILENO, TOKEN_MAX_LENGTH)) > 0)
            continue;
        if (got < 0)
            return error_errno(error, "cannot read the token from stdin");
        text = buffer_text(&input);
    }
    return token_decode(token, text, &context->arena, error);
}

/* A registration gives way only to the same client of the same gateway. */
static int
check_name_is_free(struct context *context, const struct registration *gateway, struct error *error)
{
    struct certs_identity before, after;
    struct registration existing;

    if (registry_check_name(gateway->name, error) < 0)
        return -1;
    if (registry_find(&context->arena, gateway->name, &existing, error) < 0)
        return error->code == ERROR_NOT_FOUND ? 0 : -1;

    if (text_equal(existing.endpoint, gateway->endpoint) && existing.certificate != NULL &&
        certs_identify(existing.certificate, &before, error) == 0 &&
        certs_identify(gateway->certificate, &after, error) == 0 &&
        text_equal(before.name, after.name))
        return 0;

    return error_set(error, ERROR_ALREADY_EXISTS,
                     "Gateway '%s' already exists, and the token has not been used\n"
                     "Choose another name with --name, or first run: %s gateway remove %s",
                     gateway->name, output_program(), gateway->name);
}

/* A token works once, so find out before using it whether its certificate could be kept. */
static int
check_writable(struct arena *arena, struct error *error)
{
    const char *config = folders_config(arena, error);
    const char *folder = config == NULL ? NULL : arena_printf(arena, "%s/gateways", config);

    if (folder == NULL || file_make_folders(AT_FDCWD, folder, 0700, error) < 0)
        return -1;
    return access(folder, W_OK) < 0 ? error_errno(error, "cannot write to %s", folder) : 0;
}

/* The gateway as the token's own certificate reaches it. */
static int
describe(struct context *context, const struct token *token, struct registration *gateway,
         struct error *error)
{
    struct arena *arena = &context->arena;
    const char *name = options_get(&context->options, "name");
    const char *url = options_get(&context->options, "endpoint");
    struct endpoint endpoint;

    if (endpoint_parse(url != NULL ? url : token->endpoint, &endpoint, error) < 0)
        return -1;

    char *host = arena_strdup(arena, endpoint.host);
    for (char *colon = host; (colon = strchr(colon, ':')) != NULL;)
        *colon = '_';

    *gateway = (struct registration){
        .name = name != NULL ? name : host,
        .endpoint = arena_printf(arena, "https://%s", endpoint.authority),
        .auth_mode = "mtls",
        .port = endpoint.port,
        .is_remote = true,
        .ca = credential_chain_pem(&token->authority, arena),
        .certificate = credential_chain_pem(&token->invitation, arena),
        .key = credential_key_pem(&token->invitation, arena),
    };
    return 0;
}

/* TLS turns an expired certificate away without a word. */
static int
explain_refusal(struct context *context, const struct token *token, struct error *error)
{
    int64_t end = certificate_expires_ms(credential_leaf(&token->invitation));

    if (error->code != ERROR_UNAUTHENTICATED || clock_wall_ms() < end)
        return -1;
    return error_set(error, ERROR_UNAUTHENTICATED,
                     "this token expired at %s UTC; ask the gateway's administrator for a new one",
                     output_time(&context->arena, timestamp_from_ms(&context->arena, end)));
}

/* Refusals of the token come first: they say more than that its name is taken. */
static int
check_before_enrolling(struct context *context, struct error *error)
{
    const HealthRequest request = HEALTH_REQUEST__INIT;

    if (context_call(context, OPENSHELL(Health, health_response), &request, error) == NULL &&
        error->code != ERROR_PERMISSION_DENIED)
        return -1;
    if (check_name_is_free(context, &context->gateway, error) < 0)
        return -1;
    return check_writable(&context->arena, error);
}

static int
run_join(struct context *context, struct error *error)
{
    cleanup_token struct token token = { 0 };
    cleanup_credential struct credential own = { 0 };
    struct registration *gateway = &context->gateway;
    const CertificateResponse *response;

    if (read_token(context, &token, error) < 0 || describe(context, &token, gateway, error) < 0 ||
        (own.key = issue_key(error)) == NULL)
        return -1;

    if (check_before_enrolling(context, error) < 0 ||
        (response = renewal_request(context, CLIENTS(EnrolClient, certificate_response), own.key,
                                    error)) == NULL)
        return explain_refusal(context, &token, error);

    const ClientInfo *client = response->client;
    gateway->certificate = response->certificate;
    gateway->key = credential_key_pem(&own, &context->arena);
    if (client->n_workspaces == 1 && !text_equal(client->workspaces[0], "default"))
        gateway->workspace = client->workspaces[0];
    if (registry_write(gateway, error) < 0 || registry_select(gateway->name, error) < 0)
        return -1;

    output_done(stderr, "Joined gateway '%s' as %s, and set it as active", gateway->name,
                client->name);
    if (gateway->workspace != NULL)
        output_line(stderr, STYLE_PLAIN, "Your workspace is %s.", gateway->workspace);
    return 0;
}

static const struct flag join_flags[] = {
    { "name", 0, "NAME", NULL, "What to call the gateway here; by default, its host" },
    { "endpoint", 0, "URL", NULL, "Reach it at another address than the token's" },
    { 0 },
};

const struct command join_command = {
    .name = "join",
    .summary = "Enrol with a gateway by a token, and select it",
    .details = "Its administrator gets the token from `client invite`. The key is made here and\n"
               "never leaves. A TOKEN of - is read from stdin.\n",
    .examples = TEXTS("gateway join nacre1_aHR0cHM6...", "gateway join - --name staging < token"),
    .operands = "TOKEN",
    .flags = join_flags,
    .run = run_join,
};
