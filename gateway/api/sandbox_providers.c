/* List, attach and detach the providers of a sandbox, and tell how one of them stands. */
#include <inttypes.h>

#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/describe.h"
#include "gateway/api/page.h"
#include "gateway/egress/egress.h"
#include "gateway/provider/grant.h"
#include "gateway/rotation/provider_change.h"
#include "gateway/rotation/readiness.h"

/* The sandbox may be deleted while the write is under way, so it is found again by its id. */
struct attachments {
    const char *sandbox_id;
    struct strings before;
};

void
api_list_sandbox_providers(struct rpc_call *call, const void *message)
{
    const ListSandboxProvidersRequest *request = message;
    ListSandboxProvidersResponse response = LIST_SANDBOX_PROVIDERS_RESPONSE__INIT;
    struct page page;
    struct error error;
    const struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);

    if (sandbox == NULL ||
        page_open(&page, rpc_arena(call), request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct strings names = grant_attached(sandbox);
    for (const struct provider *provider = NULL; (provider = provider_next(provider));) {
        if (strings_contain(&names, provider->name) &&
            text_equal(provider->workspace, sandbox->workspace) &&
            page_wants(&page, provider->record.serial))
            page_add(&page, provider->description);
    }

    response.providers = (Provider **)page.items;
    response.n_providers = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}

void
api_get_sandbox_provider_status(struct rpc_call *call, const void *message)
{
    const GetSandboxProviderStatusRequest *request = message;
    GetSandboxProviderStatusResponse response = GET_SANDBOX_PROVIDER_STATUS_RESPONSE__INIT;
    struct error error;
    const struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);

    /* A receipt outlasts the provider that was detached. */
    if (sandbox == NULL ||
        (text_empty(request->receipt_id) &&
         scope_provider(call, request->workspace_scope, request->provider, &error) == NULL)) {
        rpc_fail(call, &error);
        return;
    }
    response.status =
        readiness_status(sandbox, request->provider, request->receipt_id, rpc_arena(call));
    rpc_reply(call, &response);
}

/* Copies the names, but for `without`, which may be NULL. */
static struct strings
copy_names(struct strings names, const char *without, struct arena *arena)
{
    struct strings copy = { 0 };

    for (size_t i = 0; i < names.count; i++) {
        if (without == NULL || !text_equal(names.items[i], without))
            strings_add(&copy, arena, arena_strdup(arena, names.items[i]));
    }
    return copy;
}

/* `names` must not point into the list that they replace. */
static void
set_names(struct sandbox *sandbox, struct strings names)
{
    arena_free(&sandbox->providers_arena);
    names = copy_names(names, NULL, &sandbox->providers_arena);
    sandbox->record->spec->providers = names.items;
    sandbox->record->spec->n_providers = names.count;
}

static struct sandbox *
find_changeable(struct change *change, const WorkspaceSelector *scope, const char *name,
                const char *provider, uint64_t version, struct error *error)
{
    struct sandbox *sandbox = scope_sandbox(change->call, scope, name, error);

    if (sandbox == NULL || sandbox_check_held(sandbox, error) < 0)
        return NULL;

    uint64_t current = sandbox->record->metadata->resource_version;
    if (text_empty(provider))
        error_invalid(error, "provider", "a provider's name is required");
    else if (!sandbox->recorded || sandbox->record->intent == INTENT__DELETE)
        error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" is being %s", sandbox->name,
                  sandbox->recorded ? "deleted" : "created");
    else if (version != 0 && version != current)
        error_set(error, ERROR_ABORTED,
                  "sandbox \"%s\" is at resource version %" PRIu64 " now; get it again",
                  sandbox->name, current);
    else
        return sandbox;
    return NULL;
}

/* The record changes at once, or the next write of it for another reason would undo this one. */
static void
plan_names(struct change *change, struct sandbox *sandbox, struct strings names)
{
    struct attachments *attachments = arena_new(change->arena, struct attachments);

    attachments->sandbox_id = arena_strdup(change->arena, sandbox->id);
    attachments->before = copy_names(grant_attached(sandbox), NULL, change->arena);
    set_names(sandbox, names);

    change->subject = attachments;
    change->write = sandbox_store_change(sandbox, change->arena);
}

static void
apply(struct change *change)
{
    const struct attachments *attachments = change->subject;
    struct sandbox *sandbox = sandbox_by_id(attachments->sandbox_id);

    if (sandbox != NULL)
        change_bind(change, sandbox);
}

static void
abandon(struct change *change)
{
    const struct attachments *attachments = change->subject;
    struct sandbox *sandbox = sandbox_by_id(attachments->sandbox_id);

    if (sandbox != NULL) {
        set_names(sandbox, attachments->before);
        egress_refresh(sandbox, NULL, NULL);
    }
}

static int
plan_attach(struct change *change, struct error *error)
{
    const AttachSandboxProviderRequest *request = change->request;
    AttachSandboxProviderResponse *response =
        wire_new(change->arena, &attach_sandbox_provider_response__descriptor);
    struct sandbox *sandbox =
        find_changeable(change, request->workspace_scope, request->sandbox, request->provider,
                        request->expected_resource_version, error);

    if (sandbox == NULL)
        return -1;

    struct strings names = copy_names(grant_attached(sandbox), NULL, change->arena);
    response->attached = !strings_contain(&names, request->provider);
    if (response->attached) {
        strings_add(&names, change->arena, request->provider);
        if (grant_check(sandbox->workspace, names.items, names.count, error) < 0)
            return -1;
        plan_names(change, sandbox, names);
    }

    response->receipt =
        readiness_receipt(sandbox, request->provider,
                          PROVIDER_MUTATION_KIND__PROVIDER_MUTATION_KIND_ATTACH, change->arena);
    response->sandbox = wire_copy(sandbox_describe(sandbox, change->arena), change->arena);
    change->reply = response;
    return 0;
}

void
api_attach_sandbox_provider(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_attach, apply, abandon, NULL };

    change_begin(call, request, &steps);
}

static int
plan_detach(struct change *change, struct error *error)
{
    const DetachSandboxProviderRequest *request = change->request;
    DetachSandboxProviderResponse *response =
        wire_new(change->arena, &detach_sandbox_provider_response__descriptor);
    struct sandbox *sandbox =
        find_changeable(change, request->workspace_scope, request->sandbox, request->provider,
                        request->expected_resource_version, error);

    if (sandbox == NULL)
        return -1;

    struct strings names = grant_attached(sandbox);
    response->detached = strings_contain(&names, request->provider);
    if (response->detached)
        plan_names(change, sandbox, copy_names(names, request->provider, change->arena));

    response->receipt =
        readiness_receipt(sandbox, request->provider,
                          PROVIDER_MUTATION_KIND__PROVIDER_MUTATION_KIND_DETACH, change->arena);
    response->sandbox = wire_copy(sandbox_describe(sandbox, change->arena), change->arena);
    change->reply = response;
    return 0;
}

void
api_detach_sandbox_provider(struct rpc_call *call, const void *request)
{
    static const struct change_steps steps = { plan_detach, apply, abandon, NULL };

    change_begin(call, request, &steps);
}
