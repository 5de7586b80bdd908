/* Listing and revoking clients, and telling one who it is. */
#include "gateway/access/clients.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/commit.h"
#include "gateway/api/page.h"

void
api_get_current_user(struct rpc_call *call, UNUSED const void *request)
{
    GetCurrentUserResponse response = GET_CURRENT_USER_RESPONSE__INIT;
    const struct rpc_caller *caller = rpc_caller(call);
    const char *role = caller->role == ROLE_ADMIN ? "admin" : "user";

    response.subject = caller->name;
    response.roles = &role;
    response.n_roles = 1;
    response.identity_provider = "mtls";
    if (caller->token != NULL) {
        response.display_name = caller->display_name;
        response.roles = caller->roles.items;
        response.n_roles = caller->roles.count;
        response.scopes = caller->scopes.items;
        response.n_scopes = caller->scopes.count;
        response.identity_provider = "oidc";
    }
    rpc_reply(call, &response);
}

/* From each subject to a struct strings of its workspaces, in one pass. */
static void
index_members(struct table *workspaces, struct arena *arena)
{
    struct records members = members_all(arena);

    for (size_t i = 0; i < members.count; i++) {
        const WorkspaceMember *member = ((const MemberRecord *)members.items[i])->member;
        struct strings *names = table_get(workspaces, member->principal_subject);

        if (names == NULL) {
            names = arena_new(arena, struct strings);
            table_put(workspaces, member->principal_subject, names);
        }
        strings_add(names, arena, member->metadata->workspace);
    }
}

void
api_list_clients(struct rpc_call *call, const void *message)
{
    const ListClientsRequest *request = message;
    struct arena *arena = rpc_arena(call);
    struct table workspaces = { 0 };
    struct page page;
    struct error error;

    if (page_open(&page, arena, request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct records clients = clients_list(arena);
    index_members(&workspaces, arena);
    for (size_t i = 0; i < clients.count && !page_is_full(&page); i++) {
        const ClientRecord *record = clients.items[i];
        const struct strings *names = table_get(&workspaces, record->name);

        if (page_wants(&page, record->serial))
            page_add(&page, client_describe(record, names ? *names : (struct strings){ 0 }, arena));
    }
    table_free(&workspaces, NULL);

    ListClientsResponse response = LIST_CLIENTS_RESPONSE__INIT;
    response.clients = (ClientInfo **)page.items;
    response.n_clients = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}

static void
refuse_revocation(struct rpc_call *call, const char *name)
{
    struct error error;

    if (text_equal(name, CERTS_LOCAL_ADMIN))
        error_set(&error, ERROR_FAILED_PRECONDITION,
                  "\"%s\" is the gateway's own operator, who cannot be revoked", name);
    else
        error_set(&error, ERROR_NOT_FOUND,
                  "client \"%.256s\" not found; `openshell client list` shows them", name);
    rpc_fail(call, &error);
}

void
api_revoke_client(struct rpc_call *call, const void *message)
{
    const char *name = ((const RevokeClientRequest *)message)->name;
    struct arena *arena = rpc_arena(call);
    struct error why;

    if (client_get(name) == NULL) {
        refuse_revocation(call, name);
        return;
    }

    struct transaction *transaction = transaction_begin();
    ClientRecord *record = wire_copy(client_get(name), arena);
    record->state = CLIENT_STATE__CLIENT_STATE_REVOKED;
    client_put(transaction, record);

    /* Whoever is given the name next inherits nothing. */
    struct strings workspaces = member_workspaces(name, arena);
    for (size_t i = 0; i < workspaces.count; i++)
        member_remove(transaction, workspaces.items[i], name);

    error_set(&why, ERROR_UNAUTHENTICATED, "the certificate of \"%s\" has been revoked", name);
    rpc_cancel_calls(name, NULL, call, &why);

    log_info("\"%s\" revokes \"%s\"", rpc_caller(call)->name, name);
    commit_and_reply(call, transaction, client_describe(record, (struct strings){ 0 }, arena));
}
