#include "base/text.h"
#include "cli/command.h"
#include "cli/listing.h"

static const char *
role_name(WorkspaceRole role)
{
    return role == WORKSPACE_ROLE__WORKSPACE_ROLE_ADMIN ? "admin" : "user";
}

static int
read_subject(struct context *context, const char **subject, struct error *error)
{
    *subject = options_get(&context->options, "subject");
    return *subject == NULL ? context_misuse(context, error, "name the client with --subject") : 0;
}

static int
run_add(struct context *context, struct error *error)
{
    AddWorkspaceMemberRequest request = ADD_WORKSPACE_MEMBER_REQUEST__INIT;
    const char *role = options_get(&context->options, "role");

    if (role == NULL || text_equal(role, "user"))
        request.role = WORKSPACE_ROLE__WORKSPACE_ROLE_USER;
    else if (text_equal(role, "admin"))
        request.role = WORKSPACE_ROLE__WORKSPACE_ROLE_ADMIN;
    else
        return context_misuse(context, error, "--role: \"%s\" is not one of: user, admin", role);

    request.workspace_scope = context_scope(context);
    if (read_subject(context, &request.principal_subject, error) < 0 ||
        context_call(context, OPENSHELL(AddWorkspaceMember, add_workspace_member_response),
                     &request, error) == NULL)
        return -1;

    output_done(stdout, "Added %s to workspace %s as %s", request.principal_subject,
                context_workspace(context), role_name(request.role));
    return 0;
}

static int
run_remove(struct context *context, struct error *error)
{
    RemoveWorkspaceMemberRequest request = REMOVE_WORKSPACE_MEMBER_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    if (read_subject(context, &request.principal_subject, error) < 0 ||
        context_call(context, OPENSHELL(RemoveWorkspaceMember, remove_workspace_member_response),
                     &request, error) == NULL)
        return -1;

    output_done(stdout, "Removed %s from workspace %s", request.principal_subject,
                context_workspace(context));
    return 0;
}

static void
member_row(struct grid *grid, const void *item)
{
    const WorkspaceMember *member = item;

    grid_add(grid, STYLE_PLAIN, member->principal_subject);
    grid_add(grid, STYLE_PLAIN, role_name(member->role));
}

static json_t *
member_document(UNUSED struct context *context, const void *item)
{
    const WorkspaceMember *member = item;
    json_t *document = json_object();

    document_put_text(document, "subject", member->principal_subject);
    document_put_text(document, "role", role_name(member->role));
    return document;
}

static int
run_list(struct context *context, struct error *error)
{
    ListWorkspaceMembersRequest request = LIST_WORKSPACE_MEMBERS_REQUEST__INIT;
    const struct listing listing = {
        .method = OPENSHELL(ListWorkspaceMembers, list_workspace_members_response),
        .titles = "SUBJECT,ROLE",
        .none = arena_printf(&context->arena, "No members found in workspace %s.",
                             context_workspace(context)),
        .row = member_row,
        .document = member_document,
    };

    request.workspace_scope = context_scope(context);
    return listing_print(context, &listing, &request.base, error);
}

static const struct flag add_flags[] = {
    { "subject", 0, "NAME", NULL, "The client, as its `whoami` shows it" },
    { "role", 0, "user|admin", NULL, "An admin manages members and providers [default: user]" },
    { 0 },
};

static const struct command add_command = {
    .name = "add",
    .summary = "Let a client into a workspace",
    .examples = TEXTS("workspace member add --workspace research --subject build-agent"),
    .flags = add_flags,
    .run = run_add,
};

static const struct flag remove_flags[] = {
    { "subject", 0, "NAME", NULL, "The client" },
    { 0 },
};

static const struct command remove_command = {
    .name = "remove",
    .summary = "Turn a client out of a workspace, and end its calls there",
    .examples = TEXTS("workspace member remove --workspace research --subject build-agent"),
    .flags = remove_flags,
    .run = run_remove,
};

static const struct command list_command = {
    .name = "list",
    .summary = "List a workspace's members",
    .examples = TEXTS("workspace member list --workspace research"),
    .flags = listing_flags,
    .has_output = true,
    .run = run_list,
};

const struct command member_command = {
    .name = "member",
    .summary = "Add, remove and list a workspace's members",
    .examples = TEXTS("workspace member list --workspace research"),
    .children =
        (const struct command *const[]){ &add_command, &remove_command, &list_command, NULL },
};
