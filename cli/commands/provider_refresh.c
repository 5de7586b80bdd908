/* provider refresh status, configure, rotate and delete. No message here repeats a secret. */
#include "base/text.h"
#include "cli/commands/provider.h"
#include "cli/output.h"
#include "cli/profile_file.h"

#define STRATEGIES (&provider_credential_refresh_strategy__descriptor)

static const char *
required_key(struct context *context, struct error *error)
{
    const char *key = options_get(&context->options, "credential-key");

    if (key == NULL)
        context_misuse(context, error, "--credential-key is required");
    return key;
}

static void
print_statuses(struct arena *arena, ProviderCredentialRefreshStatus *const *statuses, size_t count)
{
    struct grid grid = grid_start(arena, "PROVIDER,CREDENTIAL_KEY,STRATEGY,STATUS,EXPIRES_AT,"
                                         "NEXT_REFRESH,LAST_REFRESH,LAST_ERROR");

    for (size_t i = 0; i < count; i++) {
        const ProviderCredentialRefreshStatus *status = statuses[i];
        bool failed = !text_empty(status->last_error);

        grid_add(&grid, STYLE_PLAIN, status->provider);
        grid_add(&grid, STYLE_PLAIN, status->credential_key);
        grid_add(&grid, STYLE_PLAIN, profile_word(arena, STRATEGIES, (int)status->strategy));
        grid_add(&grid, failed ? STYLE_BAD : STYLE_GOOD, status->status);
        grid_add(&grid, STYLE_PLAIN, output_time(arena, status->expiration_time));
        grid_add(&grid, STYLE_PLAIN, output_time(arena, status->next_refresh_time));
        grid_add(&grid, STYLE_PLAIN, output_time(arena, status->last_refresh_time));
        grid_add(&grid, STYLE_PLAIN, failed ? status->last_error : "-");
    }
    grid_print(&grid, stdout);
}

static void
put_time(json_t *object, const char *key, const Timestamp *time, struct arena *arena)
{
    document_put_text(object, key, time == NULL ? NULL : output_time(arena, time));
}

static json_t *
statuses_document(struct arena *arena, const GetProviderRefreshStatusResponse *reply)
{
    json_t *list = json_array();

    for (size_t i = 0; i < reply->n_credentials; i++) {
        const ProviderCredentialRefreshStatus *status = reply->credentials[i];
        json_t *item = json_object();

        document_put_text(item, "provider", status->provider);
        document_put_text(item, "credential_key", status->credential_key);
        document_put_text(item, "strategy", profile_word(arena, STRATEGIES, (int)status->strategy));
        document_put_text(item, "status", status->status);
        put_time(item, "expires_at", status->expiration_time, arena);
        put_time(item, "next_refresh_at", status->next_refresh_time, arena);
        put_time(item, "last_refresh_at", status->last_refresh_time, arena);
        document_put_text(item, "last_error",
                          text_empty(status->last_error) ? NULL : status->last_error);
        json_array_append_new(list, item);
    }
    return list;
}

static int
run_status(struct context *context, struct error *error)
{
    GetProviderRefreshStatusRequest request = GET_PROVIDER_REFRESH_STATUS_REQUEST__INIT;
    const char *key = options_get(&context->options, "credential-key");

    request.provider = context_operand(context, 0);
    request.credential_key = key == NULL ? "" : key;
    request.workspace_scope = context_scope(context);

    const GetProviderRefreshStatusResponse *reply = context_call(
        context, OPENSHELL(GetProviderRefreshStatus, get_provider_refresh_status_response),
        &request, error);
    if (reply == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(statuses_document(&context->arena, reply), context->format, stdout,
                              error);

    if (reply->n_credentials > 0)
        print_statuses(&context->arena, reply->credentials, reply->n_credentials);
    else if (key == NULL)
        output_line(stdout, STYLE_PLAIN, "No refresh configurations found for provider '%s'.",
                    request.provider);
    else
        output_line(stdout, STYLE_PLAIN,
                    "No refresh configuration found for provider '%s' credential '%s'.",
                    request.provider, key);
    return 0;
}

static int
read_strategy(struct context *context, ConfigureProviderRefreshRequest *request,
              struct error *error)
{
    const char *given = options_get(&context->options, "strategy");
    char *word = arena_strdup(&context->arena, given == NULL ? "" : given);

    for (char *dash = word; (dash = strchr(dash, '-')) != NULL;)
        *dash = '_';
    for (unsigned i = 1; i < STRATEGIES->n_values; i++) {
        request->strategy = (ProviderCredentialRefreshStrategy)STRATEGIES->values[i].value;
        if (text_equal(word, profile_word(&context->arena, STRATEGIES, (int)request->strategy)))
            return 0;
    }
    return context_misuse(context, error,
                          "--strategy must be oauth2-client-credentials or oauth2-refresh-token");
}

static int
read_material(struct context *context, ConfigureProviderRefreshRequest *request,
              struct error *error)
{
    struct arena *arena = &context->arena;
    struct strings given = options_all(&context->options, arena, "material");
    struct strings named = options_all(&context->options, arena, "secret-material-env");
    struct strings secret = options_all(&context->options, arena, "secret-material-key");

    for (size_t i = 0; i < given.count; i++) {
        const char *value;
        const char *key = provider_split_pair(arena, given.items[i], &value);

        if (value == NULL)
            return context_misuse(context, error, "--material expects KEY=VALUE");
        MAP_PUT(arena, request, material, key, arena_strdup(arena, value));

        /* It points into argv, which every user of this machine can read while we run. */
        memset((char *)value, '*', strlen(value));
    }

    for (size_t i = 0; i < named.count; i++) {
        const char *variable;
        const char *key = provider_split_pair(arena, named.items[i], &variable);
        const char *value = getenv(variable == NULL ? key : variable);

        if (text_empty(value))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "--secret-material-env: the variable for %s is not set", key);
        MAP_PUT(arena, request, material, key, value);
    }

    request->secret_material_keys = secret.items;
    request->n_secret_material_keys = secret.count;
    return 0;
}

static int
run_configure(struct context *context, struct error *error)
{
    ConfigureProviderRefreshRequest request = CONFIGURE_PROVIDER_REFRESH_REQUEST__INIT;
    const char *expiry = options_get(&context->options, "credential-expires-at");
    uint64_t expires_ms = 0;

    context->arena.secret = true;
    if ((request.credential_key = required_key(context, error)) == NULL ||
        read_strategy(context, &request, error) < 0 ||
        read_material(context, &request, error) < 0 ||
        (expiry != NULL && provider_parse_time(expiry, "TIME", &expires_ms, error) < 0))
        return -1;

    request.provider = context_operand(context, 0);
    request.workspace_scope = context_scope(context);
    if (expires_ms > 0)
        request.expiration_time = timestamp_from_ms(&context->arena, (int64_t)expires_ms);
    if (context_call(context,
                     OPENSHELL(ConfigureProviderRefresh, configure_provider_refresh_response),
                     &request, error) == NULL)
        return -1;

    output_done(stdout, "Configured refresh for %s %s", request.provider, request.credential_key);
    return 0;
}

static int
run_rotate(struct context *context, struct error *error)
{
    RotateProviderCredentialRequest request = ROTATE_PROVIDER_CREDENTIAL_REQUEST__INIT;

    request.provider = context_operand(context, 0);
    request.workspace_scope = context_scope(context);
    if ((request.credential_key = required_key(context, error)) == NULL ||
        context_call(context,
                     OPENSHELL(RotateProviderCredential, rotate_provider_credential_response),
                     &request, error) == NULL)
        return -1;

    output_done(stdout, "Rotated %s %s", request.provider, request.credential_key);
    return 0;
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteProviderRefreshRequest request = DELETE_PROVIDER_REFRESH_REQUEST__INIT;

    request.provider = context_operand(context, 0);
    request.workspace_scope = context_scope(context);
    request.allow_missing = true;
    if ((request.credential_key = required_key(context, error)) == NULL)
        return -1;

    const DeleteProviderRefreshResponse *reply =
        context_call(context, OPENSHELL(DeleteProviderRefresh, delete_provider_refresh_response),
                     &request, error);
    if (reply == NULL)
        return -1;

    if (reply->outcome == DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED)
        output_done(stdout, "Deleted refresh config for %s %s", request.provider,
                    request.credential_key);
    else
        output_line(stdout, STYLE_PLAIN,
                    "No refresh config found for provider '%s' credential '%s'.", request.provider,
                    request.credential_key);
    return 0;
}

/* clang-format off */
#define KEY_FLAG { "credential-key", 0, "KEY", NULL, "The credential's variable" }
/* clang-format on */

static const struct flag key_flags[] = { KEY_FLAG, { 0 } };

static const struct flag configure_flags[] = {
    KEY_FLAG,
    { "strategy", 0, "STRATEGY", NULL, "oauth2-client-credentials or oauth2-refresh-token" },
    { "material", 0, "KEY=VALUE", NULL, "Something that the strategy takes, such as client_id" },
    { "secret-material-env", 0, "KEY[=VARIABLE]", NULL, "The same from a variable" },
    { "secret-material-key", 0, "KEY", NULL, "Has no effect: all material is kept secret" },
    { "credential-expires-at", 0, "TIME", NULL, "When the token in hand runs out" },
    { 0 },
};

static const struct command status_command = {
    .name = "status",
    .summary = "Show when tokens were and will be renewed, and the last failure",
    .examples = TEXTS("provider refresh status crm"),
    .operands = "PROVIDER",
    .flags = key_flags,
    .has_output = true,
    .run = run_status,
};

static const struct command configure_command = {
    .name = "configure",
    .summary = "Have the gateway renew a token before it expires",
    .examples = TEXTS("provider refresh configure crm --credential-key CRM_TOKEN "
                      "--strategy oauth2-client-credentials --material client_id=agents "
                      "--secret-material-env client_secret=CRM_SECRET"),
    .operands = "PROVIDER",
    .flags = configure_flags,
    .run = run_configure,
};

static const struct command rotate_command = {
    .name = "rotate",
    .summary = "Renew a token now",
    .examples = TEXTS("provider refresh rotate crm --credential-key CRM_TOKEN"),
    .operands = "PROVIDER",
    .flags = key_flags,
    .run = run_rotate,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Stop renewing a token, and forget the material",
    .examples = TEXTS("provider refresh delete crm --credential-key CRM_TOKEN"),
    .operands = "PROVIDER",
    .flags = key_flags,
    .run = run_delete,
};

static const struct command *const commands[] = {
    &status_command, &configure_command, &rotate_command, &delete_command, NULL,
};

const struct command provider_refresh_command = {
    .name = "refresh",
    .summary = "Renew OAuth 2 tokens before they expire",
    .examples = TEXTS("provider refresh status crm"),
    .children = commands,
};
