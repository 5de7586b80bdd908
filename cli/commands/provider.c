/* provider get, list and delete. */
#include "cli/commands/provider.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "config/provider_types.h"

#define KEYS(arena, message, field) \
    keys_of(arena, MAP_ENTRIES(message, field), (message)->n_##field)

static const ObjectMeta *
metadata_of(const void *item)
{
    static const ObjectMeta none = OBJECT_META__INIT;
    const Provider *provider = item;

    return provider->metadata != NULL ? provider->metadata : &none;
}

Provider *
provider_of_reply(struct context *context, ProviderResponse *reply, struct error *error)
{
    if (reply != NULL && reply->provider == NULL)
        error_set(error, ERROR_INTERNAL, "the gateway's answer holds no provider");
    if (reply == NULL || reply->provider == NULL)
        return NULL;

    if (reply->provider->metadata == NULL)
        reply->provider->metadata = wire_new(&context->arena, &object_meta__descriptor);
    return reply->provider;
}

Provider *
provider_get(struct context *context, const char *name, struct error *error)
{
    GetProviderRequest request = GET_PROVIDER_REQUEST__INIT;

    request.name = name;
    request.workspace_scope = context_scope(context);
    return provider_of_reply(
        context, context_call(context, OPENSHELL(GetProvider, provider_response), &request, error),
        error);
}

static struct strings
keys_of(struct arena *arena, struct map_entry *const *entries, size_t count)
{
    struct strings keys = { 0 };

    for (size_t i = 0; i < count; i++)
        strings_add(&keys, arena, entries[i]->key);
    return keys;
}

/* Where the gateway lets its secrets go. Other values of its config are never shown. */
static struct strings
destinations_of(struct arena *arena, const Provider *provider)
{
    return text_split(arena, provider_type_endpoints(provider_type_of(provider), provider), ',');
}

static void
put_list(json_t *object, const char *key, struct strings items)
{
    document_put_texts(object, key, items.items, items.count);
}

/* With the field names of NVIDIA's CLI. */
static json_t *
document_of(struct context *context, const void *item)
{
    struct arena *arena = &context->arena;
    const Provider *provider = item;
    const ObjectMeta *metadata = metadata_of(provider);
    json_t *document = json_object();
    json_t *expiries = json_object();

    document_put_text(document, "id", metadata->id);
    document_put_text(document, "name", metadata->name);
    document_put_text(document, "workspace", metadata->workspace);
    document_put_text(document, "type", provider->type);
    put_list(document, "credential_keys", KEYS(arena, provider, credentials));
    put_list(document, "config_keys", KEYS(arena, provider, config));
    put_list(document, "endpoints", destinations_of(arena, provider));
    json_object_set_new(document, "labels", DOCUMENT_MAP(metadata, labels));
    document_put_number(document, "resource_version", (int64_t)metadata->resource_version);
    document_put_text(document, "created_at", output_time(arena, metadata->created_time));

    for (size_t i = 0; i < provider->n_credential_expiration_times; i++)
        document_put_number(expiries, provider->credential_expiration_times[i]->key,
                            timestamp_to_ms(provider->credential_expiration_times[i]->value));
    json_object_set_new(document, "credential_expires_at_ms", expiries);
    return document;
}

static void
provider_row(struct grid *grid, const void *item)
{
    const Provider *provider = item;

    grid_add(grid, STYLE_PLAIN, metadata_of(provider)->name);
    grid_add(grid, STYLE_PLAIN, provider->type);
    grid_add(grid, STYLE_PLAIN, arena_printf(grid->arena, "%zu", provider->n_credentials));
    grid_add(grid, STYLE_PLAIN, arena_printf(grid->arena, "%zu", provider->n_config));
}

int
providers_print(struct context *context, struct method method, ProtobufCMessage *request,
                const char *none, struct error *error)
{
    const struct listing listing = {
        .method = method,
        .titles = "NAME,TYPE,CREDENTIAL_KEYS,CONFIG_KEYS",
        .none = none,
        .row = provider_row,
        .document = document_of,
        .metadata = metadata_of,
    };

    return listing_print(context, &listing, request, error);
}

static int
run_list(struct context *context, struct error *error)
{
    ListProvidersRequest request = LIST_PROVIDERS_REQUEST__INIT;

    request.workspace_scope = listing_scope(context);
    return providers_print(context, OPENSHELL(ListProviders, list_providers_response),
                           &request.base, "No providers found.", error);
}

static void
print_list(struct arena *arena, const char *label, struct strings items)
{
    output_field(label, STYLE_PLAIN, "%s",
                 items.count == 0 ? "<none>" : text_join(arena, items.items, items.count, ", "));
}

static int
run_get(struct context *context, struct error *error)
{
    struct arena *arena = &context->arena;
    const Provider *provider = provider_get(context, context_operand(context, 0), error);

    if (provider == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(document_of(context, provider), context->format, stdout, error);

    output_heading("Provider:");
    output_field("Id", STYLE_PLAIN, "%s", provider->metadata->id);
    output_field("Name", STYLE_PLAIN, "%s", provider->metadata->name);
    output_field("Type", STYLE_PLAIN, "%s", provider->type);
    output_field("Resource version", STYLE_PLAIN, "%" PRIu64, provider->metadata->resource_version);
    print_list(arena, "Credential keys", KEYS(arena, provider, credentials));
    print_list(arena, "Config keys", KEYS(arena, provider, config));
    if (destinations_of(arena, provider).count == 0 &&
        provider_type_find(provider->type, error) == NULL)
        output_field("Endpoints", STYLE_PLAIN, "as in its profile");
    else
        print_list(arena, "Endpoints", destinations_of(arena, provider));

    for (size_t i = 0; i < provider->n_credential_expiration_times; i++)
        output_field("Expires", STYLE_PLAIN, "%s at %s",
                     provider->credential_expiration_times[i]->key,
                     output_time(arena, provider->credential_expiration_times[i]->value));
    return 0;
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteProviderRequest request = DELETE_PROVIDER_REQUEST__INIT;
    int status = EXIT_SUCCESS;

    if (context_connect(context, error) == NULL)
        return -1;

    request.workspace_scope = context_scope(context);
    for (size_t i = 0; (request.name = context_operand(context, i)) != NULL; i++) {
        if (context_call(context, OPENSHELL(DeleteProvider, delete_provider_response), &request,
                         error) != NULL) {
            output_done(stdout, "Deleted provider %s", request.name);
        } else {
            output_error(error);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

static const struct flag list_flags[] = {
    { "all-workspaces", 0, NULL, NULL, "Those of every workspace" },
    { "names", 0, NULL, NULL, "Print only names, one a line" },
    { "limit", 0, "N", NULL, "At most this many; by default, all" },
    { "offset", 0, "N", NULL, "Skip this many first" },
    { 0 },
};

static const struct command list_command = {
    .name = "list",
    .summary = "List providers",
    .examples = TEXTS("provider list", "provider list --output json"),
    .flags = list_flags,
    .conflicts = TEXTS("names output"),
    .has_output = true,
    .run = run_list,
};

static const struct command get_command = {
    .name = "get",
    .summary = "Show a provider's variables and endpoints, never its secrets",
    .examples = TEXTS("provider get github"),
    .operands = "PROVIDER",
    .has_output = true,
    .run = run_get,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete providers that no sandbox has attached",
    .examples = TEXTS("provider delete github openai"),
    .operands = "PROVIDER...",
    .run = run_delete,
};

static const struct command *const commands[] = {
    /* clang-format off */
    &provider_create_command,
    &list_command,
    &get_command,
    &provider_update_command,
    &delete_command,
    &provider_list_profiles_command,
    &provider_profile_command,
    &provider_refresh_command,
    NULL,
    /* clang-format on */
};

const struct command provider_command = {
    .name = "provider",
    .summary = "Keep secrets that sandboxes can use but never see",
    .examples = TEXTS("provider create --name github --type github --from-existing",
                      "sandbox create --provider github --policy policy.yaml"),
    .children = commands,
};
