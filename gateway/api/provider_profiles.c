/* List, get, lint, import, update and delete the profiles of providers. */
#include <inttypes.h>

#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/page.h"
#include "gateway/provider/grant.h"
#include "gateway/provider/profile_check.h"
#include "gateway/provider/profiles.h"
#include "gateway/rotation/provider_change.h"

#define MAX_AT_ONCE 100

/* The profiles of a request: each is accepted, or has a diagnostic. */
struct review {
    struct rpc_call *call;
    const char *scope;
    bool replaces;

    ProviderProfile **accepted;
    size_t n_accepted;
    ProviderProfileDiagnostic **diagnostics;
    size_t n_diagnostics;
};

static const char *
scope_of(struct rpc_call *call, const WorkspaceSelector *selector, bool writes, struct error *error)
{
    if (selector != NULL && selector->selection_case != WORKSPACE_SELECTOR__SELECTION__NOT_SET)
        return scope_workspace(call, selector, error);
    if (!writes || rpc_caller(call)->role == ROLE_ADMIN)
        return "";

    error_set(error, ERROR_PERMISSION_DENIED,
              "changing the profiles that all workspaces share takes the admin role");
    return NULL;
}

static void
offer(void *page, ProviderProfile *profile, uint64_t position)
{
    if (!page_is_full(page) && page_wants(page, position))
        page_add(page, profile);
}

void
api_list_provider_profiles(struct rpc_call *call, const void *message)
{
    const ListProviderProfilesRequest *request = message;
    ListProviderProfilesResponse response = LIST_PROVIDER_PROFILES_RESPONSE__INIT;
    struct page page;
    struct error error;
    const char *scope = scope_of(call, request->workspace_scope, false, &error);

    if (scope == NULL ||
        page_open(&page, rpc_arena(call), request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    profiles_visit(scope, rpc_arena(call), offer, &page);
    response.profiles = (ProviderProfile **)page.items;
    response.n_profiles = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}

/* Says why the scope has no profile of that id to change. */
static int
refuse_absent(const char *scope, const char *id, struct arena *arena, struct error *error)
{
    const ProviderProfile *other = profile_find(scope, id, arena);

    if (other == NULL)
        return error_set(error, ERROR_NOT_FOUND, "provider profile \"%.256s\" not found", id);
    return error_set(error, ERROR_FAILED_PRECONDITION, "provider profile \"%s\" is %s", other->id,
                     text_empty(other->scope) ? "built in, and cannot be changed"
                                              : "shared by all workspaces; add --global");
}

void
api_get_provider_profile(struct rpc_call *call, const void *message)
{
    const GetProviderProfileRequest *request = message;
    ProviderProfileResponse response = PROVIDER_PROFILE_RESPONSE__INIT;
    struct error error;
    const char *scope = scope_of(call, request->workspace_scope, false, &error);

    if (scope != NULL &&
        (response.profile = profile_find(scope, request->id, rpc_arena(call))) == NULL)
        refuse_absent(scope, request->id, rpc_arena(call), &error);

    if (response.profile == NULL)
        rpc_fail(call, &error);
    else
        rpc_reply(call, &response);
}

static bool
has_token_url(const ProviderProfile *profile, const char *url)
{
    for (size_t i = 0; profile != NULL && i < profile->n_credentials; i++) {
        const ProviderCredentialRefresh *refresh = profile->credentials[i]->refresh;

        if (refresh != NULL && text_equal(refresh->token_url, url))
            return true;
    }
    return false;
}

/* The gateway dials a token URL under no policy, as it does a base URL. */
static int
check_token_urls(const struct review *review, const ProviderProfile *profile,
                 const ProviderProfile *old, struct error *error)
{
    for (size_t i = 0; i < profile->n_credentials; i++) {
        const ProviderCredentialRefresh *refresh = profile->credentials[i]->refresh;

        if (rpc_caller(review->call)->role != ROLE_ADMIN && refresh != NULL &&
            !text_empty(refresh->token_url) && !has_token_url(old, refresh->token_url))
            return error_invalid(error, "refresh.token_url",
                                 "setting it takes the gateway's admin role, since it can reach "
                                 "the gateway's own network");
    }
    return 0;
}

static int
accept_one(struct review *review, const ProviderProfile *given, struct error *error)
{
    struct arena *arena = rpc_arena(review->call);
    ProviderProfile *profile = profile_accept(given, arena, error);

    if (profile == NULL)
        return -1;

    const ProviderProfile *old = profile_stored(review->scope, profile->id, arena);
    if (old != NULL && !review->replaces)
        return error_invalid(error, "id", "%s already exists; change it with `profile update`",
                             profile->id);
    for (size_t i = 0; i < review->n_accepted; i++) {
        if (text_equal(review->accepted[i]->id, profile->id))
            return error_invalid(error, "id", "%s is given twice", profile->id);
    }
    if (check_token_urls(review, profile, old, error) < 0)
        return -1;

    review->accepted[review->n_accepted++] = profile;
    return 0;
}

static ProviderProfileDiagnostic *
diagnose(const ProviderProfileImportItem *item, const struct error *error, struct arena *arena)
{
    ProviderProfileDiagnostic *diagnostic =
        wire_new(arena, &provider_profile_diagnostic__descriptor);
    const char *rest = text_after(error->message, arena_printf(arena, "%s: ", error->field));

    diagnostic->source = item->source;
    diagnostic->profile_id = item->profile == NULL ? "" : item->profile->id;
    diagnostic->field = text_escaped(arena, error->field);
    diagnostic->message = text_escaped(arena, rest != NULL ? rest : error->message);
    diagnostic->severity = "error";
    return diagnostic;
}

static int
review_all(struct review *review, ProviderProfileImportItem *const *items, size_t count,
           struct error *error)
{
    struct arena *arena = rpc_arena(review->call);

    if (review->scope == NULL)
        return -1;
    if (count == 0 || count > MAX_AT_ONCE)
        return error_invalid(error, "profiles", "give 1 to %d at once", MAX_AT_ONCE);

    review->accepted = arena_alloc(arena, count, sizeof(void *));
    review->diagnostics = arena_alloc(arena, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        if (accept_one(review, items[i]->profile, error) < 0)
            review->diagnostics[review->n_diagnostics++] = diagnose(items[i], error, arena);
    }
    return 0;
}

void
api_lint_provider_profiles(struct rpc_call *call, const void *message)
{
    const LintProviderProfilesRequest *request = message;
    LintProviderProfilesResponse response = LINT_PROVIDER_PROFILES_RESPONSE__INIT;
    struct error error;
    struct review review = {
        .call = call,
        .scope = scope_of(call, request->workspace_scope, false, &error),
        .replaces = true,
    };

    if (review_all(&review, request->profiles, request->n_profiles, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }
    response.diagnostics = review.diagnostics;
    response.n_diagnostics = review.n_diagnostics;
    response.valid = review.n_diagnostics == 0;
    response.supports_stable_placeholder = true;
    rpc_reply(call, &response);
}

/* The sandboxes that have a provider of that profile. NULL gives the first. */
static struct sandbox *
next_user(const struct sandbox *after, const char *scope, const char *id)
{
    for (struct sandbox *sandbox = sandbox_next(after); sandbox; sandbox = sandbox_next(sandbox)) {
        struct strings names = grant_attached(sandbox);

        for (size_t i = 0; i < names.count; i++) {
            const struct provider *provider = provider_find(sandbox->workspace, names.items[i]);

            if (provider != NULL && text_equal(provider->description->type, id) &&
                text_equal(provider->description->profile_workspace, scope))
                return sandbox;
        }
    }
    return NULL;
}

/* A proxy may have started meanwhile, so they are told of a write that was undone too. */
static void
stored(void *context, const struct error *error)
{
    struct change *change = context;
    const struct review *review = change->subject;

    change->unbound = 1;
    if (error != NULL)
        change->error = *error;
    for (size_t i = 0; review != NULL && i < review->n_accepted; i++) {
        for (struct sandbox *sandbox = NULL;
             (sandbox = next_user(sandbox, review->scope, review->accepted[i]->id));)
            change_bind(change, sandbox);
    }
    change_conclude(change);
}

/* Replies once the transaction is stored, and binds the sandboxes that it concerns. */
static void
commit(struct rpc_call *call, struct transaction *transaction, const struct review *review,
       const void *reply)
{
    struct arena *arena = rpc_arena(call);
    struct change *change = arena_new(arena, struct change);

    change->call = call;
    change->reply = wire_copy(reply, arena);
    change->subject = review == NULL ? NULL : arena_copy(arena, review, sizeof(*review));
    transaction_commit(transaction, stored, change);
}

static struct transaction *
put_all(const struct review *review)
{
    struct transaction *transaction = transaction_begin();

    for (size_t i = 0; i < review->n_accepted; i++)
        profile_put(transaction, review->scope, review->accepted[i]);
    return transaction;
}

static int
check_room(size_t more, struct error *error)
{
    if (profiles_count() + more > PROFILES_MAX_COUNT)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "a gateway may have at most %d provider profiles", PROFILES_MAX_COUNT);
    return 0;
}

void
api_import_provider_profiles(struct rpc_call *call, const void *message)
{
    const ImportProviderProfilesRequest *request = message;
    ImportProviderProfilesResponse response = IMPORT_PROVIDER_PROFILES_RESPONSE__INIT;
    struct error error;
    struct review review = { call,
                             .scope = scope_of(call, request->workspace_scope, true, &error) };

    if (review_all(&review, request->profiles, request->n_profiles, &error) < 0 ||
        check_room(review.n_accepted, &error) < 0 || providers_vault(&error) == NULL) {
        rpc_fail(call, &error);
    } else if (review.n_diagnostics > 0) {
        response.diagnostics = review.diagnostics;
        response.n_diagnostics = review.n_diagnostics;
        rpc_reply(call, &response);
    } else {
        response.profiles = review.accepted;
        response.n_profiles = review.n_accepted;
        response.imported = true;
        commit(call, put_all(&review), &review, &response);
    }
}

static int
check_update(const UpdateProviderProfilesRequest *request, const char *scope, struct arena *arena,
             struct error *error)
{
    if (request->profile == NULL || request->profile->profile == NULL)
        return error_invalid(error, "profile", "is required");

    const ProviderProfile *given = request->profile->profile;
    const ProviderProfile *old = profile_stored(scope, request->id, arena);
    uint64_t version = request->expected_resource_version != 0 ? request->expected_resource_version
                                                               : given->resource_version;
    if (old == NULL)
        return refuse_absent(scope, request->id, arena, error);
    if (!text_equal(given->id, old->id))
        return error_invalid(error, "id", "the profile is \"%.64s\", not \"%s\"", given->id,
                             old->id);
    if (version == 0)
        return error_invalid(error, "resource_version",
                             "is required; start from `openshell provider profile export`");
    if (version != old->resource_version)
        return error_set(error, ERROR_ABORTED,
                         "provider profile \"%s\" is at resource version %" PRIu64
                         " now; export it again",
                         old->id, old->resource_version);
    return providers_vault(error) == NULL ? -1 : 0;
}

void
api_update_provider_profiles(struct rpc_call *call, const void *message)
{
    const UpdateProviderProfilesRequest *request = message;
    UpdateProviderProfilesResponse response = UPDATE_PROVIDER_PROFILES_RESPONSE__INIT;
    struct error error;
    const char *scope = scope_of(call, request->workspace_scope, true, &error);
    struct review review = { .call = call, .scope = scope, .replaces = true };

    if (scope == NULL || check_update(request, scope, rpc_arena(call), &error) < 0 ||
        review_all(&review, &request->profile, 1, &error) < 0) {
        rpc_fail(call, &error);
    } else if (review.n_diagnostics > 0) {
        response.diagnostics = review.diagnostics;
        response.n_diagnostics = review.n_diagnostics;
        rpc_reply(call, &response);
    } else {
        response.profile = review.accepted[0];
        response.updated = true;
        commit(call, put_all(&review), &review, &response);
    }
}

static int
check_removable(const char *scope, const char *id, struct arena *arena, struct error *error)
{
    const struct sandbox *user = next_user(NULL, scope, id);

    if (profile_stored(scope, id, arena) == NULL)
        return refuse_absent(scope, id, arena, error);
    if (user != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "provider profile \"%s\" is in use by sandboxes, such as \"%s\"; detach "
                         "its providers first",
                         id, user->name);
    return 0;
}

void
api_delete_provider_profile(struct rpc_call *call, const void *message)
{
    const DeleteProviderProfileRequest *request = message;
    DeleteProviderProfileResponse response = DELETE_PROVIDER_PROFILE_RESPONSE__INIT;
    struct error error;
    const char *scope = scope_of(call, request->workspace_scope, true, &error);

    if (scope != NULL && check_removable(scope, request->id, rpc_arena(call), &error) == 0) {
        struct transaction *transaction = transaction_begin();

        profile_remove(transaction, scope, request->id);
        response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
        commit(call, transaction, NULL, &response);
    } else if (scope != NULL && error.code == ERROR_NOT_FOUND && request->allow_missing) {
        response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
        rpc_reply(call, &response);
    } else {
        rpc_fail(call, &error);
    }
}
