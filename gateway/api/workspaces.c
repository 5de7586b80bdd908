/* Creating, reading and deleting workspaces. */
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/commit.h"
#include "gateway/api/page.h"
#include "gateway/provider/profiles.h"
#include "gateway/provider/route.h"
#include "gateway/rotation/provider_change.h"
#include "gateway/sandbox/metadata.h"
#include "gateway/snapshot/catalogue.h"
#include "gateway/template/templates.h"

#define MAX_NAME 63

static Workspace *
describe(const WorkspaceRecord *record, struct arena *arena)
{
    Workspace *workspace = wire_new(arena, &workspace__descriptor);

    workspace->metadata = record->metadata;
    workspace->status = wire_new(arena, &workspace_status__descriptor);
    workspace->status->phase = WORKSPACE_PHASE__WORKSPACE_PHASE_ACTIVE;
    return workspace;
}

/* Older clients' requests are told from newer ones by a name's first character. */
static int
check_new_name(const char *name, struct error *error)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");

    if (length == 0 || length > MAX_NAME || name[length] != '\0' || name[0] == '-' ||
        name[length - 1] == '-' || strstr(name, "--") != NULL)
        return error_invalid(
            error, "name",
            "\"%.256s\" must be 1 to %d lower-case letters and digits, with single "
            "hyphens between them",
            name, MAX_NAME);

    if (workspace_get(name) != NULL)
        return error_set(error, ERROR_ALREADY_EXISTS, "workspace \"%s\" already exists", name);
    if (workspaces_are_full())
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway has %d workspaces, which is the limit", WORKSPACES_MAX);
    return 0;
}

void
api_create_workspace(struct rpc_call *call, const void *message)
{
    const CreateWorkspaceRequest *request = message;
    CreateWorkspaceResponse response = CREATE_WORKSPACE_RESPONSE__INIT;
    struct error error;

    if (check_new_name(request->name, &error) < 0 ||
        metadata_check_labels(MAP_ENTRIES(request, labels), request->n_labels, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct transaction *transaction = transaction_begin();
    response.workspace =
        describe(workspace_add(transaction, request->name, request), rpc_arena(call));
    commit_and_reply(call, transaction, &response);
}

void
api_get_workspace(struct rpc_call *call, const void *message)
{
    const GetWorkspaceRequest *request = message;
    GetWorkspaceResponse response = GET_WORKSPACE_RESPONSE__INIT;
    struct error error;

    if (scope_check_workspace(call, request->name, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    response.workspace = describe(workspace_get(request->name), rpc_arena(call));
    rpc_reply(call, &response);
}

void
api_list_workspaces(struct rpc_call *call, const void *message)
{
    const ListWorkspacesRequest *request = message;
    struct arena *arena = rpc_arena(call);
    struct selector selector;
    struct page page;
    struct error error;

    if (selector_parse(&selector, arena, request->label_selector, &error) < 0 ||
        page_open(&page, arena, request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct records all = workspaces_list(arena);
    for (size_t i = 0; i < all.count && !page_is_full(&page); i++) {
        const WorkspaceRecord *record = all.items[i];
        const ObjectMeta *metadata = record->metadata;

        if (scope_may_enter(call, metadata->name) &&
            selector_matches(&selector, MAP_ENTRIES(metadata, labels), metadata->n_labels) &&
            page_wants(&page, record->serial))
            page_add(&page, describe(record, arena));
    }

    ListWorkspacesResponse response = LIST_WORKSPACES_RESPONSE__INIT;
    response.workspaces = (Workspace **)page.items;
    response.n_workspaces = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}

static int
check_removable(const char *name, struct error *error)
{
    if (text_equal(name, DEFAULT_WORKSPACE))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the default workspace cannot be deleted");

    for (const struct sandbox *sandbox = NULL; (sandbox = sandbox_next(sandbox)) != NULL;) {
        if (text_equal(sandbox->workspace, name))
            return error_set(
                error, ERROR_FAILED_PRECONDITION,
                "workspace \"%s\" still has sandboxes, such as \"%s\"; delete them first", name,
                sandbox->name);
    }
    if (catalogue_check_vacant(name, error) < 0 || templates_check_vacant(name, error) < 0)
        return -1;
    return change_check_vacant(name, error);
}

/* With no provider left they lead nowhere, so nothing is lost if the transaction fails. */
static void
remove_routes(struct transaction *transaction, const char *workspace, struct arena *arena)
{
    static const char *const names[] = { ROUTE_LOCAL, ROUTE_SYSTEM };

    for (size_t i = 0; i < COUNT(names); i++) {
        struct store_change change = route_change(workspace, names[i], NULL, arena);

        transaction_include(transaction, &change);
        route_install(workspace, names[i], NULL);
    }
}

void
api_delete_workspace(struct rpc_call *call, const void *message)
{
    const DeleteWorkspaceRequest *request = message;
    DeleteWorkspaceResponse response = DELETE_WORKSPACE_RESPONSE__INIT;
    struct error error;

    if (request->allow_missing && workspace_get(request->name) == NULL) {
        response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
        rpc_reply(call, &response);
        return;
    }
    if (scope_check_workspace(call, request->name, &error) < 0 ||
        check_removable(request->name, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct transaction *transaction = transaction_begin();
    remove_routes(transaction, request->name, rpc_arena(call));
    profiles_remove_all(transaction, request->name);
    workspace_remove(transaction, request->name);
    response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
    commit_and_reply(call, transaction, &response);
}
