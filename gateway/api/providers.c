/* Create, get, list, update and delete a provider. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/listing.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/grant.h"
#include "gateway/provider/profiles.h"
#include "gateway/rotation/provider_change.h"
#include "gateway/rotation/readiness.h"
#include "gateway/sandbox/metadata.h"
#include "proto/time.h"

#define HOLDERS_NAMED 5
#define RECEIPTS_GIVEN 1000

void
api_get_provider(struct rpc_call *call, const void *message)
{
    const GetProviderRequest *request = message;
    ProviderResponse response = PROVIDER_RESPONSE__INIT;
    struct error error;
    const struct provider *provider =
        scope_provider(call, request->workspace_scope, request->name, &error);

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
    struct listing listing;
    struct error error;

    if (listing_open(&listing, call, request->workspace_scope, request->label_selector,
                     request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    for (const struct provider *provider = NULL;
         !page_is_full(&listing.page) && (provider = provider_next(provider));) {
        if (listing_wants(&listing, provider->description->metadata, provider->record.serial))
            page_add(&listing.page, provider->description);
    }

    response.providers = (Provider **)listing.page.items;
    response.n_providers = listing.page.count;
    response.next_page_token = listing.page.next_token;
    rpc_reply(call, &response);
}

/* The gateway dials a base URL under no policy, and any name may lead to its own loopback. */
static int
check_base_url(struct rpc_call *call, const Provider *draft, struct error *error)
{
    const struct provider *old = provider_find(draft->metadata->workspace, draft->metadata->name);
    const struct provider_type *type = provider_type_of(draft);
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
    change_put(change, provider);
    return 0;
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

/* The provider keeps to the profile that is found now, whatever is imported later. */
static Provider *
make_draft(const Provider *wanted, const char *workspace, struct arena *arena, struct error *error)
{
    const char *id = draft_trim(wanted->type, arena);
    const ProviderProfile *own = profile_stored(workspace, id, arena);
    const ProviderProfile *shared = profile_stored("", id, arena);
    bool prefers_own = !text_empty(wanted->profile_workspace);

    if (own == NULL && shared == NULL)
        return draft_create(wanted, arena, error);
    if (prefers_own && !text_equal(wanted->profile_workspace, workspace)) {
        error_invalid(error, "provider.profile_workspace", "must be empty, or the provider's own");
        return NULL;
    }
    if (own != NULL && (prefers_own || shared == NULL))
        return draft_create_from(wanted, own, workspace, arena, error);
    return draft_create_from(wanted, shared, "", arena, error);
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

    Provider *draft = make_draft(request->provider, workspace, change->arena, error);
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
    static const struct change_steps steps = { plan_create, change_install, change_discard, NULL };

    change_begin(call, request, &steps);
}

static int
check_refreshed(const struct provider *old, const Provider *whole, const Provider *draft,
                struct error *error)
{
    for (size_t i = 0; i < old->record.n_refreshes; i++) {
        const char *key = old->record.refreshes[i]->key;
        const char *before = MAP_GET(whole, credentials, key);
        const char *after = MAP_GET(draft, credentials, key);

        if (before == NULL || after == NULL ? before != after : !text_equal(before, after))
            return error_set(
                error, ERROR_FAILED_PRECONDITION,
                "the gateway refreshes %s; run `openshell provider refresh rotate`, or "
                "`refresh delete` to set it by hand",
                key);
    }
    return 0;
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
    const struct provider *old =
        scope_provider(change->call, request->workspace_scope, given->name, error);
    if (old == NULL)
        return -1;

    uint64_t version = old->description->metadata->resource_version;
    if (given->resource_version != 0 && given->resource_version != version)
        return error_set(error, ERROR_ABORTED,
                         "provider \"%s\" is at resource version %" PRIu64 " now; get it again",
                         old->name, version);

    const Provider *whole = provider_unseal(old, change->arena, error);
    const Provider *draft = whole ? draft_update(whole, request, change->arena, error) : NULL;
    if (draft == NULL || check_refreshed(old, whole, draft, error) < 0 ||
        grant_check_update(draft, error) < 0)
        return -1;
    return plan_put(change, draft, old->owner, error);
}

static void
apply_update(struct change *change)
{
    ProviderResponse *response = (ProviderResponse *)change->reply;
    const struct store_row *row = &change->write.row;

    change_install(change);
    response->target_receipts = arena_alloc(change->arena, RECEIPTS_GIVEN, sizeof(void *));
    for (const struct sandbox *sandbox = NULL;
         response->n_target_receipts < RECEIPTS_GIVEN &&
         (sandbox = grant_next_holder(sandbox, row->workspace, row->name));) {
        ProviderMutationReceipt *receipt =
            readiness_receipt(sandbox, row->name,
                              PROVIDER_MUTATION_KIND__PROVIDER_MUTATION_KIND_UPDATE, change->arena);

        response->mutation_id = receipt->mutation_id;
        response->target_receipts[response->n_target_receipts++] = receipt;
    }
}

void
api_update_provider(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_update, apply_update, change_discard, NULL };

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
    struct provider *provider =
        scope_provider(change->call, request->workspace_scope, request->name, error);
    if (provider == NULL)
        return error->code == ERROR_NOT_FOUND && request->allow_missing ? 0 : -1;
    if (check_unattached(provider, change->arena, error) < 0)
        return -1;

    response->outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
    provider->leaving = true;
    change->write = (struct store_change){ STORE_DELETE, provider_row(provider, change->arena) };
    return 0;
}

/* Another gateway may have replaced or deleted it since the plan. */
static struct provider *
find_leaving(const struct change *change)
{
    return provider_find(change->write.row.workspace, change->write.row.name);
}

static void
apply_delete(struct change *change)
{
    if (find_leaving(change) != NULL)
        provider_discard(find_leaving(change));
    change_bind_users(change);
}

static void
abandon_delete(struct change *change)
{
    if (find_leaving(change) != NULL)
        find_leaving(change)->leaving = false;
}

void
api_delete_provider(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_delete, apply_delete, abandon_delete, NULL };

    change_begin(call, request, &steps);
}
