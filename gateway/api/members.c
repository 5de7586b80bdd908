/* A workspace's members. */
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/commit.h"
#include "gateway/api/page.h"

#define MAX_SUBJECT 256

static int
check_new_member(struct rpc_call *call, const AddWorkspaceMemberRequest *request,
                 const char *workspace, struct error *error)
{
    const char *subject = request->principal_subject;
    bool as_admin = request->role == WORKSPACE_ROLE__WORKSPACE_ROLE_ADMIN;

    if (text_empty(subject) || strlen(subject) > MAX_SUBJECT)
        return error_invalid(error, "principal_subject", "must be 1 to %d bytes long", MAX_SUBJECT);
    if (!as_admin && request->role != WORKSPACE_ROLE__WORKSPACE_ROLE_USER)
        return error_invalid(error, "role", "must be user or admin");

    if (as_admin && rpc_caller(call)->role != ROLE_ADMIN)
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "only the gateway's admins can make a workspace's admins");
    if (member_get(workspace, subject) != NULL)
        return error_set(error, ERROR_ALREADY_EXISTS,
                         "\"%s\" is already a member of workspace \"%s\"; to change its role, "
                         "remove it first",
                         subject, workspace);
    return members_check_room(error);
}

void
api_add_workspace_member(struct rpc_call *call, const void *message)
{
    const AddWorkspaceMemberRequest *request = message;
    AddWorkspaceMemberResponse response = ADD_WORKSPACE_MEMBER_RESPONSE__INIT;
    struct error error;
    const char *workspace = scope_workspace(call, request->workspace_scope, &error);

    if (workspace == NULL || check_new_member(call, request, workspace, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct transaction *transaction = transaction_begin();
    response.member =
        member_add(transaction, workspace, request->principal_subject, request->role)->member;
    commit_and_reply(call, transaction, &response);
}

void
api_remove_workspace_member(struct rpc_call *call, const void *message)
{
    const RemoveWorkspaceMemberRequest *request = message;
    RemoveWorkspaceMemberResponse response = REMOVE_WORKSPACE_MEMBER_RESPONSE__INIT;
    const char *subject = request->principal_subject;
    struct error error;
    const char *workspace = scope_workspace(call, request->workspace_scope, &error);

    if (workspace == NULL) {
        rpc_fail(call, &error);
        return;
    }

    error_set(&error, ERROR_NOT_FOUND, "\"%.256s\" is not a member of workspace \"%s\"", subject,
              workspace);
    if (member_get(workspace, subject) != NULL) {
        struct transaction *transaction = transaction_begin();

        member_remove(transaction, workspace, subject);
        error.code = ERROR_PERMISSION_DENIED;
        rpc_cancel_calls(subject, workspace, call, &error);
        response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
        commit_and_reply(call, transaction, &response);
    } else if (request->allow_missing) {
        response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
        rpc_reply(call, &response);
    } else {
        rpc_fail(call, &error);
    }
}

void
api_list_workspace_members(struct rpc_call *call, const void *message)
{
    const ListWorkspaceMembersRequest *request = message;
    struct arena *arena = rpc_arena(call);
    struct page page;
    struct error error;
    const char *workspace = scope_workspace(call, request->workspace_scope, &error);

    if (workspace == NULL ||
        page_open(&page, arena, request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct records members = members_of_workspace(workspace, arena);
    for (size_t i = 0; i < members.count && !page_is_full(&page); i++) {
        const MemberRecord *record = members.items[i];

        if (page_wants(&page, record->serial))
            page_add(&page, record->member);
    }

    ListWorkspaceMembersResponse response = LIST_WORKSPACE_MEMBERS_RESPONSE__INIT;
    response.members = (WorkspaceMember **)page.items;
    response.n_members = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}
