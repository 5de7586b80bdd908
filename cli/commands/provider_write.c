/* provider create and update. No message here repeats what might be a secret. */

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/commands/provider.h"
#include "cli/output.h"
#include "config/provider_types.h"

#define MAX_SECRET_FILE (64 * KIB)

typedef UpdateProviderRequest__CredentialExpirationTimesEntry Expiry;

const char *
provider_split_pair(struct arena *arena, const char *pair, const char **value)
{
    size_t length = strcspn(pair, "=");

    *value = pair[length] == '=' ? pair + length + 1 : NULL;
    return arena_copy(arena, pair, length);
}

static int
read_credentials(struct context *context, Provider *provider, struct error *error)
{
    struct arena *arena = &context->arena;
    struct strings pairs = options_all(&context->options, arena, "credential");

    for (size_t i = 0; i < pairs.count; i++) {
        const char *given;
        const char *key = provider_split_pair(arena, pairs.items[i], &given);
        const char *secret = given != NULL ? given : getenv(key);

        if (given == NULL && text_empty(secret))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "--credential: no variable of that name is set; export it, or give "
                             "--credential-file KEY=FILE");
        MAP_PUT(arena, provider, credentials, key, arena_strdup(arena, secret));

        /* It points into argv, which every user of this machine can read while we run. */
        if (given != NULL)
            memset((char *)given, '*', strlen(given));
    }
    return 0;
}

static const char *
read_secret(const char *path, struct arena *arena, struct error *error)
{
    cleanup_buffer struct buffer bytes = { 0 };

    if (file_read(AT_FDCWD, text_equal(path, "-") ? "/dev/stdin" : path, MAX_SECRET_FILE, &bytes,
                  error) < 0)
        return NULL;

    const char *text = arena_copy(arena, bytes.data, bytes.size);
    bool is_text = strlen(text) == bytes.size && text_is_utf8(text, bytes.size);

    explicit_bzero(buffer_text(&bytes), bytes.size);
    text = text_unmarked(text);
    if (is_text && text[strspn(text, " \t\r\n")] != '\0')
        return text;

    error_set(error, ERROR_INVALID_ARGUMENT, "%s is %s", path,
              is_text ? "empty" : "not UTF-8 text");
    return NULL;
}

static int
read_credential_files(struct context *context, Provider *provider, struct error *error)
{
    struct arena *arena = &context->arena;
    struct strings pairs = options_all(&context->options, arena, "credential-file");

    for (size_t i = 0; i < pairs.count; i++) {
        const char *path;
        const char *key = provider_split_pair(arena, pairs.items[i], &path);

        if (text_empty(path))
            return context_misuse(context, error, "--credential-file expects KEY=FILE");

        const char *secret = read_secret(path, arena, error);
        if (secret == NULL)
            return error_wrap(error, "--credential-file");
        MAP_PUT(arena, provider, credentials, key, secret);
    }
    return 0;
}

/* Of each credential that the profile has discovered, the first variable that is set. */
static void
discover_by_profile(struct arena *arena, const ProviderProfile *profile, Provider *provider,
                    struct strings *tried)
{
    const ProviderProfileDiscovery *discovery = profile->discovery;

    for (size_t i = 0; discovery != NULL && i < profile->n_credentials; i++) {
        const ProviderProfileCredential *credential = profile->credentials[i];
        struct strings wanted = { .items = discovery->credentials,
                                  .count = discovery->n_credentials };

        for (size_t j = 0; j < credential->n_env_vars && strings_contain(&wanted, credential->name);
             j++) {
            const char *secret = getenv(credential->env_vars[j]);

            strings_add(tried, arena, credential->env_vars[j]);
            if (!text_empty(secret)) {
                MAP_PUT(arena, provider, credentials, credential->env_vars[j], secret);
                break;
            }
        }
    }
}

static int
discover(struct context *context, const char *type_name, Provider *provider, struct error *error)
{
    struct arena *arena = &context->arena;
    struct strings tried = { 0 };
    struct error unknown;
    const struct provider_type *type = provider_type_find(type_name, &unknown);

    if (type == NULL) {
        const ProviderProfile *profile = provider_profile_get(context, type_name, error);

        if (profile == NULL && error->code == ERROR_NOT_FOUND)
            *error = unknown;
        if (profile == NULL)
            return -1;
        discover_by_profile(arena, profile, provider, &tried);
    }

    for (size_t i = 0; type != NULL && type->variables[i] != NULL; i++) {
        const char *secret = getenv(type->variables[i]);

        strings_add(&tried, arena, type->variables[i]);
        if (!text_empty(secret))
            MAP_PUT(arena, provider, credentials, type->variables[i], secret);
    }

    type_name = type != NULL ? type->name : type_name;
    if (tried.count == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the type %s has no usual variables; name one with --credential",
                         type_name);
    if (provider->n_credentials == 0)
        return error_set(error, ERROR_NOT_FOUND, "no existing credentials for %s: export %s",
                         type_name, text_join(arena, tried.items, tried.count, " or "));
    return 0;
}

static Provider *
new_provider(struct context *context, const char *name)
{
    Provider *provider = wire_new(&context->arena, &provider__descriptor);

    context->arena.secret = true;
    provider->metadata = wire_new(&context->arena, &object_meta__descriptor);
    provider->metadata->name = name;
    return provider;
}

static Provider *
read_provider(struct context *context, const char *name, struct error *error)
{
    Provider *provider = new_provider(context, name);

    if (read_credentials(context, provider, error) < 0 ||
        read_credential_files(context, provider, error) < 0 ||
        context_pairs(context, "config", &provider->base, "config", error) < 0)
        return NULL;
    return provider;
}

static int
submit(struct context *context, struct method method, const void *request, const char *verb,
       struct error *error)
{
    const Provider *provider =
        provider_of_reply(context, context_call(context, method, request, error), error);

    if (provider == NULL)
        return -1;
    output_done(stdout, "%s provider %s", verb, provider->metadata->name);

    const struct provider_type *type = provider_type_find(provider->type, error);
    if (type != NULL && !type->is_bindable && text_empty(provider_type_endpoints(type, provider)))
        output_warning("its secrets may be sent nowhere until you name a host:\n"
                       "%s provider update %s --config endpoints=api.example.com",
                       output_program(), provider->metadata->name);
    return 0;
}

static int
run_create(struct context *context, struct error *error)
{
    CreateProviderRequest request = CREATE_PROVIDER_REQUEST__INIT;
    const char *name = options_get(&context->options, "name");
    const char *type = options_get(&context->options, "type");

    if (options_has(&context->options, "from-gcloud-adc"))
        return context_misuse(context, error,
                              "--from-gcloud-adc is refused: Nacre has no types for Google Cloud\n"
                              "Import a profile, and see: %s provider refresh configure --help",
                              output_program());
    if (text_empty(name) || text_empty(type))
        return context_misuse(context, error, "--name and --type are required");

    Provider *provider = read_provider(context, name, error);
    if (provider == NULL || (options_has(&context->options, "from-existing") &&
                             discover(context, type, provider, error) < 0))
        return -1;
    if (provider->n_credentials == 0 && provider->n_config == 0 &&
        !options_has(&context->options, "runtime-credentials"))
        return context_misuse(context, error,
                              "give --from-existing, --credential or --credential-file; or "
                              "--runtime-credentials, if the type needs none yet");

    if (!options_has(&context->options, "global-profile"))
        provider->profile_workspace = context_workspace(context);
    provider->type = type;
    request.provider = provider;
    request.workspace_scope = context_scope(context);
    return submit(context, OPENSHELL(CreateProvider, provider_response), &request, "Created",
                  error);
}

static int
create_from_existing(struct context *context, const char *name, struct error *error)
{
    CreateProviderRequest request = CREATE_PROVIDER_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.provider = new_provider(context, name);
    request.provider->type = name;
    if (discover(context, name, request.provider, error) < 0 ||
        context_call(context, OPENSHELL(CreateProvider, provider_response), &request, error) ==
            NULL)
        return error_wrap(error, "cannot create provider %s", name);

    output_done(stderr, "Created provider %s", name);
    return 0;
}

int
provider_create_missing(struct context *context, struct strings names, struct error *error)
{
    for (size_t i = 0; i < names.count; i++) {
        if (provider_type_find(names.items[i], error) == NULL ||
            provider_get(context, names.items[i], error) != NULL)
            continue;
        if (error->code != ERROR_NOT_FOUND ||
            create_from_existing(context, names.items[i], error) < 0)
            return -1;
    }
    return 0;
}

int
provider_parse_time(const char *text, const char *form, uint64_t *ms, struct error *error)
{
    int64_t time_ms = clock_parse(text);

    if (number_parse(text, 0, INT64_MAX, ms, error) == 0)
        return 0;
    if (time_ms < 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "--credential-expires-at expects %s, with a time such as "
                         "2030-01-31T09:30:00Z, milliseconds since 1970, or 0 for never",
                         form);
    *ms = (uint64_t)time_ms;
    return 0;
}

static int
read_expiries(struct context *context, UpdateProviderRequest *request, struct error *error)
{
    struct arena *arena = &context->arena;
    struct strings pairs = options_all(&context->options, arena, "credential-expires-at");
    struct strings cleared = { 0 };

    request->credential_expiration_times = arena_alloc(arena, pairs.count, sizeof(Expiry *));
    for (size_t i = 0; i < pairs.count; i++) {
        Expiry *entry = wire_new(
            arena, &update_provider_request__credential_expiration_times_entry__descriptor);
        const char *time;
        uint64_t ms = 0;

        entry->key = provider_split_pair(arena, pairs.items[i], &time);
        if (provider_parse_time(time == NULL ? "" : time, "KEY=TIME", &ms, error) < 0)
            return -1;

        entry->value = timestamp_from_ms(arena, (int64_t)ms);
        if (ms == 0)
            strings_add(&cleared, arena, entry->key);
        else
            request->credential_expiration_times[request->n_credential_expiration_times++] = entry;
    }

    request->clear_credential_expiration_keys = cleared.items;
    request->n_clear_credential_expiration_keys = cleared.count;
    return 0;
}

static int
run_update(struct context *context, struct error *error)
{
    UpdateProviderRequest request = UPDATE_PROVIDER_REQUEST__INIT;
    const char *name = context_operand(context, 0);
    Provider *provider = read_provider(context, name, error);

    if (provider == NULL || read_expiries(context, &request, error) < 0)
        return -1;

    if (options_has(&context->options, "from-existing")) {
        const Provider *stored = provider_get(context, name, error);

        if (stored == NULL || discover(context, stored->type, provider, error) < 0)
            return -1;
    }
    if (provider->n_credentials == 0 && provider->n_config == 0 &&
        !options_has(&context->options, "credential-expires-at"))
        return context_misuse(context, error, "say what to change, as with --credential");

    request.provider = provider;
    request.workspace_scope = context_scope(context);
    return submit(context, OPENSHELL(UpdateProvider, provider_response), &request, "Updated",
                  error);
}

/* clang-format off */
#define SOURCE_FLAGS                                                                             \
    { "from-existing", 0, NULL, NULL, "Take the secrets from the type's usual variables" },      \
    { "credential", 0, "KEY[=VALUE]", NULL, "A secret, by default that of the variable KEY" },   \
    { "credential-file", 0, "KEY=FILE", NULL, "A secret from a file, or with - from stdin" },    \
    { "config", 0, "KEY=VALUE", NULL, "A setting, such as endpoints or OPENAI_BASE_URL" }
/* clang-format on */

#define SOURCE_CONFLICTS TEXTS("from-existing credential", "from-existing credential-file")

static const struct flag create_flags[] = {
    { "name", 0, "NAME", NULL, "What to call it" },
    { "type", 0, "TYPE", NULL, "Such as anthropic, claude, github, nvidia, openai or generic" },
    SOURCE_FLAGS,
    { "runtime-credentials", 0, NULL, NULL,
      "Give no secret: a refresh will get it, or none is needed" },
    { "global-profile", 0, NULL, NULL, "Take the shared profile, not the workspace's own" },

    /* NVIDIA's, which is known so that it can be refused with a reason. */
    { "from-gcloud-adc", 0, NULL, NULL, NULL },
    { 0 },
};

const struct command provider_create_command = {
    .name = "create",
    .summary = "Store the secrets for a service",
    .details = "A VALUE on the command line shows in your shell's history and in the list of\n"
               "processes. The other ways to give a secret do not.\n",
    .examples = TEXTS("provider create --name github --type github --from-existing",
                      "provider create --name crm --type generic --credential CRM_TOKEN "
                      "--config endpoints=crm.example.com",
                      "provider create --name ollama --type openai "
                      "--config OPENAI_BASE_URL=http://127.0.0.1:11434/v1"),
    .flags = create_flags,
    .conflicts = SOURCE_CONFLICTS,
    .run = run_create,
};

static const struct flag update_flags[] = {
    SOURCE_FLAGS,
    { "credential-expires-at", 0, "KEY=TIME", NULL, "When a secret stops being used; 0 is never" },
    { 0 },
};

const struct command provider_update_command = {
    .name = "update",
    .summary = "Change a provider's secrets or settings",
    .details = "Running commands use the new secret from their next request on. What you do not\n"
               "name stays as it is, and KEY= with no value removes that key.\n",
    .examples = TEXTS("provider update github --from-existing",
                      "provider update crm --credential-file CRM_TOKEN=token.txt"),
    .operands = "PROVIDER",
    .flags = update_flags,
    .conflicts = SOURCE_CONFLICTS,
    .run = run_update,
};
