#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/listing.h"

static const ObjectMeta *
metadata_of(const Workspace *workspace)
{
    static const ObjectMeta none = OBJECT_META__INIT;

    return workspace == NULL || workspace->metadata == NULL ? &none : workspace->metadata;
}

static const char *
status_of(const Workspace *workspace)
{
    bool ending = workspace != NULL && workspace->status != NULL &&
                  workspace->status->phase == WORKSPACE_PHASE__WORKSPACE_PHASE_TERMINATING;

    return ending ? "Terminating" : "Active";
}

static const char *
labels_of(const ObjectMeta *metadata, struct arena *arena)
{
    struct strings pairs = { 0 };

    for (size_t i = 0; i < metadata->n_labels; i++)
        strings_add(
            &pairs, arena,
            arena_printf(arena, "%s=%s", metadata->labels[i]->key, metadata->labels[i]->value));
    return text_join(arena, pairs.items, pairs.count, ", ");
}

static json_t *
workspace_document(struct context *context, const void *workspace)
{
    const ObjectMeta *metadata = metadata_of(workspace);
    json_t *document = json_object();

    document_put_text(document, "name", metadata->name);
    document_put_text(document, "id", metadata->id);
    document_put_number(document, "resource_version", (int64_t)metadata->resource_version);
    document_put_text(document, "created_at", output_time(&context->arena, metadata->created_time));
    json_object_set_new(document, "labels", DOCUMENT_MAP(metadata, labels));
    document_put_text(document, "status", status_of(workspace));
    return document;
}

static void
workspace_row(struct grid *grid, const void *workspace)
{
    const ObjectMeta *metadata = metadata_of(workspace);

    grid_add(grid, STYLE_PLAIN, metadata->name);
    grid_add(grid, STYLE_PLAIN, status_of(workspace));
    grid_add(grid, STYLE_PLAIN, output_time(grid->arena, metadata->created_time));
    grid_add(grid, STYLE_PLAIN, labels_of(metadata, grid->arena));
}

static int
run_create(struct context *context, struct error *error)
{
    CreateWorkspaceRequest request = CREATE_WORKSPACE_REQUEST__INIT;
    const char *flag = options_get(&context->options, "name");
    const char *operand = context_operand(context, 0);

    if ((flag == NULL) == (operand == NULL))
        return context_misuse(context, error, "give the workspace one name, with --name");

    request.name = flag != NULL ? flag : operand;
    if (context_pairs(context, "label", &request.base, "labels", error) < 0 ||
        context_call(context, OPENSHELL(CreateWorkspace, create_workspace_response), &request,
                     error) == NULL)
        return -1;

    output_done(stdout, "Created workspace %s", request.name);
    return 0;
}

static int
run_get(struct context *context, struct error *error)
{
    GetWorkspaceRequest request = GET_WORKSPACE_REQUEST__INIT;

    request.name = context_operand(context, 0);
    const GetWorkspaceResponse *response =
        context_call(context, OPENSHELL(GetWorkspace, get_workspace_response), &request, error);
    if (response == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(workspace_document(context, response->workspace), context->format,
                              stdout, error);

    const ObjectMeta *metadata = metadata_of(response->workspace);
    output_heading("Workspace:");
    output_field("Name", STYLE_PLAIN, "%s", metadata->name);
    output_field("Id", STYLE_PLAIN, "%s", metadata->id);
    output_field("Resource version", STYLE_PLAIN, "%" PRIu64, metadata->resource_version);
    output_field("Created", STYLE_PLAIN, "%s",
                 output_time(&context->arena, metadata->created_time));
    if (metadata->n_labels > 0)
        output_field("Labels", STYLE_PLAIN, "%s", labels_of(metadata, &context->arena));
    return 0;
}

static int
run_list(struct context *context, struct error *error)
{
    ListWorkspacesRequest request = LIST_WORKSPACES_REQUEST__INIT;
    const struct listing listing = {
        .method = OPENSHELL(ListWorkspaces, list_workspaces_response),
        .titles = "NAME,STATUS,CREATED,LABELS",
        .none = "No workspaces found.",
        .row = workspace_row,
        .document = workspace_document,
    };

    request.label_selector = listing_selector(context);
    return listing_print(context, &listing, &request.base, error);
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteWorkspaceRequest request = DELETE_WORKSPACE_REQUEST__INIT;

    for (size_t i = 0; (request.name = context_operand(context, i)) != NULL; i++) {
        if (context_call(context, OPENSHELL(DeleteWorkspace, delete_workspace_response), &request,
                         error) == NULL)
            return -1;
        output_done(stdout, "Deleted workspace %s", request.name);
    }
    return 0;
}

static const struct flag create_flags[] = {
    { "name", 0, "NAME", NULL, "Lower-case letters, digits and hyphens" },
    { "label", 0, "KEY=VALUE", NULL, "A label; may be repeated" },
    { 0 },
};

static const struct command create_command = {
    .name = "create",
    .summary = "Create a workspace",
    .examples = TEXTS("workspace create --name research --label team=ml"),
    .operands = "[NAME]",
    .flags = create_flags,
    .run = run_create,
};

static const struct command get_command = {
    .name = "get",
    .summary = "Show a workspace",
    .examples = TEXTS("workspace get research"),
    .operands = "NAME",
    .has_output = true,
    .run = run_get,
};

static const struct flag list_flags[] = {
    SELECTOR_FLAGS,
    LISTING_FLAGS,
    { 0 },
};

static const struct command list_command = {
    .name = "list",
    .summary = "List the workspaces that are open to you",
    .examples = TEXTS("workspace list"),
    .flags = list_flags,
    .has_output = true,
    .run = run_list,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete workspaces that have no sandboxes or providers",
    .examples = TEXTS("workspace delete research"),
    .operands = "NAME...",
    .run = run_delete,
};

extern const struct command member_command;

const struct command workspace_command = {
    .name = "workspace",
    .aliases = TEXTS("ws"),
    .summary = "Keep teams' sandboxes and providers apart",
    .examples = TEXTS("workspace create --name research", "workspace list"),
    .children = (const struct command *const[]){ &create_command, &get_command, &list_command,
                                                 &delete_command, &member_command, NULL },
};
