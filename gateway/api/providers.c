/* Create, get, list, update and delete a provider. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/api/api.h"
#include "gateway/api/metadata.h"
#include "gateway/api/page.h"
#include "gateway/api/provider_change.h"
#include "gateway/api/scope.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/grant.h"
#include "gateway/provider/route.h"
#include "proto/time.h"

#define HOLDERS_NAMED 5

static struct provider *
find(const char *workspace, const char *name, struct error *error)
{
    struct provider *provider = provider_find(workspace, name);

    if (text_empty(name))
        error_invalid(error, "name", "a provider's name is required");
    else if (provider == NULL)
        error_set(error, ERROR_NOT_FOUND, "provider \"%.256s\" not found", name);
    return provider;
}

void
api_get_provider(struct rpc_call *call, const void *message)
{
    const GetProviderRequest *request = message;
    ProviderResponse response = PROVIDER_RESPONSE__INIT;
    struct error error;
    const char *workspace = scope_workspace(call, request->workspace_scope, &error);
    const struct provider *provider = workspace ? find(workspace, request->name, &error) : NULL;

    if (provider == NULL) {
        rpc_fail(call, &error);
        return;
    }
    response.provider = provider->description;
    rpc_reply(call, &response);
}

void
api_list_providers(struct rpc_call *call, const void *message)
{
    const ListProvidersRequest *request = message;
    ListProvidersResponse response = LIST_PROVIDERS_RESPONSE__INIT;
    const char *workspace;
    struct selector selector;
    struct page page;
    struct error error;

    if (scope_workspaces(call, request->workspace_scope, &workspace, &error) < 0 ||
        selector_parse(&selector, rpc_arena(call), request->label_selector, &error) < 0 ||
        page_open(&page, rpc_arena(call), request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    for (const struct provider *provider = NULL;
         !page_is_full(&page) && (provider = provider_next(provider));) {
        const ObjectMeta *metadata = provider->description->metadata;

        if ((workspace == NULL || text_equal(provider->workspace, workspace)) &&
            selector_matches(&selector, MAP_ENTRIES(metadata, labels), metadata->n_labels) &&
            page_wants(&page, provider->record.serial))
            page_add(&page, provider->description);
    }

    response.providers = (Provider **)page.items;
    response.n_providers = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}

static void
bind_users(struct change *change)
{
    const struct store_row *row = &change->write.row;
    const RouteRecord *route = route_find(row->workspace, ROUTE_LOCAL);

    if (route != NULL && text_equal(route->provider, row->name)) {
        change_bind_workspace(change, row->workspace);
        return;
    }
    for (struct sandbox *sandbox = NULL;
         (sandbox = grant_next_holder(sandbox, row->workspace, row->name));)
        change_bind(change, sandbox);
}

/* The gateway dials a base URL under no policy, and any name may lead to its own loopback. */
static int
check_base_url(struct rpc_call *call, const Provider *draft, struct error *error)
{
    const struct provider *old = provider_find(draft->metadata->workspace, draft->metadata->name);
    const struct provider_type *type = provider_type_find(draft->type, error);

    if (type == NULL)
        return -1;

    const char *url = provider_type_own_url(type, draft);
    const char *before = old == NULL ? NULL : provider_type_own_url(type, old->description);
    if (rpc_caller(call)->role == ROLE_ADMIN || url == NULL ||
        (before != NULL && text_equal(url, before)))
        return 0;
    return error_set(error, ERROR_PERMISSION_DENIED,
                     "setting %s takes the gateway's admin role, since it can reach the gateway's "
                     "own network",
                     type->base_url_key);
}

static int
plan_put(struct change *change, const Provider *draft, const char *owner, struct error *error)
{
    ProviderResponse *response = wire_new(change->arena, &provider_response__descriptor);
    struct provider *provider;

    if (check_base_url(change->call, draft, error) < 0 ||
        (provider = provider_seal(draft, owner, error)) == NULL)
        return -1;

    response->provider = wire_copy(provider->description, change->arena);
    change->reply = response;
    change->subject = provider;
    change->write = (struct store_change){ STORE_PUT, provider_row(provider, change->arena) };
    return 0;
}

static void
apply_put(struct change *change)
{
    provider_install(change->subject);
    bind_users(change);
}

static void
abandon_put(struct change *change)
{
    provider_discard(change->subject);
}

static ObjectMeta *
make_metadata(const ObjectMeta *given, const char *workspace, struct arena *arena,
              struct error *error)
{
    ObjectMeta *metadata = wire_new(arena, &object_meta__descriptor);
    char id[RANDOM_UUID_SIZE];

    if (given != NULL) {
        metadata->name = given->name;
        metadata->labels = given->labels;
        metadata->n_labels = given->n_labels;
        metadata->annotations = given->annotations;
        metadata->n_annotations = given->n_annotations;
    }
    if (text_empty(metadata->name)) {
        do
            metadata->name = metadata_make_name(arena, true);
        while (provider_find(workspace, metadata->name) != NULL);
    }

    if (metadata_check_name("provider.metadata.name", metadata->name, error) < 0 ||
        metadata_check_labels(MAP_ENTRIES(metadata, labels), metadata->n_labels, error) < 0 ||
        metadata_check_annotations(MAP_ENTRIES(metadata, annotations), metadata->n_annotations,
                                   error) < 0)
        return NULL;

    random_uuid(id);
    metadata->id = arena_strdup(arena, id);
    metadata->workspace = workspace;
    metadata->created_time = timestamp_from_ms(arena, clock_wall_ms());
    metadata->resource_version = 1;
    return metadata;
}

static int
plan_create(struct change *change, struct error *error)
{
    const CreateProviderRequest *request = change->request;
    const char *workspace = scope_workspace(change->call, request->workspace_scope, error);

    if (workspace == NULL)
        return -1;
    if (request->provider == NULL)
        return error_invalid(error, "provider", "is required");

    Provider *draft = draft_create(request->provider, change->arena, error);
    if (draft == NULL)
        return -1;
    draft->metadata = make_metadata(request->provider->metadata, workspace, change->arena, error);
    if (draft->metadata == NULL)
        return -1;

    if (provider_find(workspace, draft->metadata->name) != NULL)
        return error_set(error, ERROR_ALREADY_EXISTS,
                         "provider \"%s\" already exists; change it with `openshell provider "
                         "update`",
                         draft->metadata->name);
    if (provider_count() >= PROVIDER_MAX_COUNT)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway has %d providers, which is the limit", PROVIDER_MAX_COUNT);
    return plan_put(change, draft, rpc_caller(change->call)->name, error);
}

void
api_create_provider(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_create, apply_put, abandon_put };

    change_begin(call, request, &steps);
}

static int
plan_update(struct change *change, struct error *error)
{
    const UpdateProviderRequest *request = change->request;
    const char *workspace = scope_workspace(change->call, request->workspace_scope, error);

    if (workspace == NULL)
        return -1;
    if (request->provider == NULL || request->provider->metadata == NULL)
        return error_invalid(error, "provider.metadata.name", "is required");

    const ObjectMeta *given = request->provider->metadata;
    const struct provider *old = find(workspace, given->name, error);
    if (old == NULL)
        return -1;

    uint64_t version = old->description->metadata->resource_version;
    if (given->resource_version != 0 && given->resource_version != version)
        return error_set(error, ERROR_ABORTED,
                         "provider \"%s\" is at resource version %" PRIu64 " now; get it again",
                         old->name, version);

    const Provider *whole = provider_unseal(old, change->arena, error);
    const Provider *draft = whole ? draft_update(whole, request, change->arena, error) : NULL;
    if (draft == NULL || grant_check_update(draft, error) < 0)
        return -1;
    return plan_put(change, draft, old->owner, error);
}

void
api_update_provider(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_update, apply_put, abandon_put };

    change_begin(call, request, &steps);
}

static int
check_unattached(const struct provider *provider, struct arena *arena, struct error *error)
{
    struct strings names = { 0 };

    for (const struct sandbox *sandbox = NULL;
         names.count <= HOLDERS_NAMED &&
         (sandbox = grant_next_holder(sandbox, provider->workspace, provider->name));)
        strings_add(&names, arena, names.count < HOLDERS_NAMED ? sandbox->name : "and more");

    if (names.count == 0)
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "provider \"%s\" is attached to sandboxes; first run `openshell sandbox "
                     "provider detach` for: %s",
                     provider->name, text_join(arena, names.items, names.count, ", "));
}

static int
plan_delete(struct change *change, struct error *error)
{
    const DeleteProviderRequest *request = change->request;
    DeleteProviderResponse *response =
        wire_new(change->arena, &delete_provider_response__descriptor);
    const char *workspace = scope_workspace(change->call, request->workspace_scope, error);

    if (workspace == NULL)
        return -1;

    change->reply = response;
    response->outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
    struct provider *provider = find(workspace, request->name, error);
    if (provider == NULL)
        return error->code == ERROR_NOT_FOUND && request->allow_missing ? 0 : -1;
    if (check_unattached(provider, change->arena, error) < 0)
        return -1;

    response->outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
    provider->leaving = true;
    change->subject = provider;
    change->write = (struct store_change){ STORE_DELETE, provider_row(provider, change->arena) };
    return 0;
}

static void
apply_delete(struct change *change)
{
    provider_discard(change->subject);
    bind_users(change);
}

static void
abandon_delete(struct change *change)
{
    struct provider *provider = change->subject;

    provider->leaving = false;
}

void
api_delete_provider(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_delete, apply_delete, abandon_delete };

    change_begin(call, request, &steps);
}
