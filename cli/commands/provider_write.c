/* provider create and update. No message here repeats what might be a secret. */
#include <time.h>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/commands/provider.h"
#include "cli/output.h"
#include "config/provider_types.h"

#define MAX_SECRET_FILE (64 * KIB)

typedef UpdateProviderRequest__CredentialExpirationTimesEntry Expiry;

/* Returns the KEY of KEY[=VALUE]. *value is NULL if there is none. */
static const char *
split_pair(struct arena *arena, const char *pair, const char **value)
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
        const char *key = split_pair(arena, pairs.items[i], &given);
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
        const char *key = split_pair(arena, pairs.items[i], &path);

        if (text_empty(path))
            return context_misuse(context, error, "--credential-file expects KEY=FILE");

        const char *secret = read_secret(path, arena, error);
        if (secret == NULL)
            return error_wrap(error, "--credential-file");
        MAP_PUT(arena, provider, credentials, key, secret);
    }
    return 0;
}

static int
discover(struct arena *arena, const char *type_name, Provider *provider, struct error *error)
{
    const struct provider_type *type = provider_type_find(type_name, error);
    size_t count = 0;

    if (type == NULL)
        return -1;

    for (; type->variables[count] != NULL; count++) {
        const char *secret = getenv(type->variables[count]);

        if (!text_empty(secret))
            MAP_PUT(arena, provider, credentials, type->variables[count], secret);
    }

    if (count == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the type %s has no usual variables; name one with --credential",
                         type->name);
    if (provider->n_credentials == 0)
        return error_set(error, ERROR_NOT_FOUND, "no existing credentials for %s: export %s",
                         type->name, text_join(arena, type->variables, count, " or "));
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
    if (type != NULL && text_empty(provider_type_endpoints(type, provider)))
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

    if (text_empty(name) || text_empty(type))
        return context_misuse(context, error, "--name and --type are required");

    Provider *provider = read_provider(context, name, error);
    if (provider == NULL || (options_has(&context->options, "from-existing") &&
                             discover(&context->arena, type, provider, error) < 0))
        return -1;
    if (provider->n_credentials == 0 && provider->n_config == 0)
        return context_misuse(context, error,
                              "give --from-existing, --credential or --credential-file");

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
    if (discover(&context->arena, name, request.provider, error) < 0 ||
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

/* Milliseconds since the epoch, or RFC 3339. */
static int
parse_time(const char *text, uint64_t *ms, struct error *error)
{
    struct tm parts = { 0 }, zone = { 0 };
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);

    if (rest == NULL && number_parse(text, 0, INT64_MAX, ms, error) == 0)
        return 0;
    if (rest != NULL && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest != NULL)
        rest = strptime(rest, "%z", &zone);

    time_t seconds = timegm(&parts) - zone.tm_gmtoff;
    if (rest == NULL || *rest != '\0' || seconds <= 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "--credential-expires-at expects KEY=TIME, with a time such as "
                         "2030-01-31T09:30:00Z, milliseconds since 1970, or 0 for never");
    *ms = (uint64_t)seconds * 1000;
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

        entry->key = split_pair(arena, pairs.items[i], &time);
        if (parse_time(time == NULL ? "" : time, &ms, error) < 0)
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

        if (stored == NULL || discover(&context->arena, stored->type, provider, error) < 0)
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
