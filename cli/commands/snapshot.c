/* The snapshot group, and the two commands of the sandbox group that copy one. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/sandbox.h"

#define SNAPSHOTS(name, reply) METHOD("nacre.v1.Snapshots", name, reply)
#define COPY_TIMEOUT_MS (6 * CONTEXT_SLOW_MS)

static void *
call_slowly(struct context *context, struct method method, const void *request,
            const char *activity, struct error *error)
{
    cleanup_call struct call *call =
        context_start(context, method, request, COPY_TIMEOUT_MS, error);

    return call == NULL ? NULL : context_finish(context, call, activity, error);
}

static json_t *
snapshot_document(struct context *context, const void *item)
{
    const Snapshot *snapshot = item;
    json_t *document = json_object();

    document_put_text(document, "name", snapshot->name);
    document_put_text(document, "id", snapshot->id);
    document_put_text(document, "workspace", snapshot->workspace);
    document_put_text(document, "owner", snapshot->owner);
    document_put_text(document, "created_at", output_time(&context->arena, snapshot->created_time));
    document_put_text(document, "sandbox", snapshot->sandbox);
    document_put_text(document, "driver", snapshot->driver);
    document_put_text(document, "image", text_empty(snapshot->image) ? NULL : snapshot->image);
    return document;
}

static void
snapshot_row(struct grid *grid, const void *item)
{
    const Snapshot *snapshot = item;

    grid_add(grid, STYLE_PLAIN, snapshot->name);
    grid_add(grid, STYLE_PLAIN, output_time(grid->arena, snapshot->created_time));
    grid_add(grid, STYLE_PLAIN, snapshot->sandbox);
    grid_add(grid, STYLE_PLAIN, snapshot->driver);
    grid_add(grid, STYLE_PLAIN, snapshot->owner);
}

static int
run_take(struct context *context, struct error *error)
{
    CreateSnapshotRequest request = CREATE_SNAPSHOT_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    request.name = context_operand(context, 1);

    const Snapshot *snapshot = call_slowly(context, SNAPSHOTS(CreateSnapshot, snapshot), &request,
                                           "Copying the files", error);
    if (snapshot == NULL)
        return sandbox_advise(request.sandbox, error);
    if (context->format != FORMAT_TABLE)
        return document_print(snapshot_document(context, snapshot), context->format, stdout, error);

    output_done(stdout, "Took snapshot %s of sandbox %s", snapshot->name, snapshot->sandbox);
    return 0;
}

static int
run_fork(struct context *context, struct error *error)
{
    ForkSandboxRequest request = FORK_SANDBOX_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    if (context_operand(context, 1) != NULL)
        request.name = context_operand(context, 1);
    if (context_pairs(context, "label", &request.base, "labels", error) < 0)
        return -1;

    SandboxResponse *reply = call_slowly(context, SNAPSHOTS(ForkSandbox, sandbox_response),
                                         &request, "Copying the files", error);
    Sandbox *sandbox = sandbox_of_reply(context, reply, error);
    if (sandbox == NULL)
        return sandbox_advise(error->code == ERROR_ALREADY_EXISTS ? request.name : request.sandbox,
                              error);

    sandbox_remember(context, sandbox->metadata->name);
    sandbox = sandbox_await(context, sandbox, SANDBOX_PHASE__SANDBOX_PHASE_READY, error);
    if (sandbox == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(sandbox_document(context, sandbox), context->format, stdout, error);

    output_done(stdout, "Forked sandbox %s as %s", request.sandbox, sandbox->metadata->name);
    return 0;
}

static int
run_list(struct context *context, struct error *error)
{
    ListSnapshotsRequest request = LIST_SNAPSHOTS_REQUEST__INIT;
    const struct listing listing = {
        .method = SNAPSHOTS(ListSnapshots, list_snapshots_response),
        .titles = "NAME,CREATED,SANDBOX,DRIVER,OWNER",
        .none = "No snapshots found.",
        .row = snapshot_row,
        .document = snapshot_document,
    };

    request.workspace_scope = context_scope(context);
    return listing_print(context, &listing, &request.base, error);
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteSnapshotRequest request = DELETE_SNAPSHOT_REQUEST__INIT;
    int status = EXIT_SUCCESS;

    if (context_connect(context, error) == NULL)
        return -1;

    request.workspace_scope = context_scope(context);
    for (size_t i = 0; (request.name = context_operand(context, i)) != NULL; i++) {
        if (call_slowly(context, SNAPSHOTS(DeleteSnapshot, delete_snapshot_response), &request,
                        "Deleting the snapshot", error) != NULL) {
            output_done(stdout, "Deleted snapshot %s", request.name);
        } else {
            output_error(error);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

const struct command sandbox_snapshot_command = {
    .name = "snapshot",
    .summary = "Keep a copy of a sandbox's files",
    .details = "The sandbox is frozen while they are copied. Shared folders are left out.\n",
    .examples = TEXTS("sandbox snapshot work before-upgrade"),
    .operands = "SANDBOX SNAPSHOT",
    .has_output = true,
    .run = run_take,
};

static const struct flag fork_flags[] = {
    { "label", 0, "KEY=VALUE", NULL, "Add or change a label; may be repeated" },
    { 0 },
};

const struct command sandbox_fork_command = {
    .name = "fork",
    .summary = "Create a sandbox with the files and settings of another",
    .details = "No process is copied. Without a name for the new one, one is made up.\n",
    .examples = TEXTS("sandbox fork work experiment"),
    .operands = "SANDBOX [NEW]",
    .flags = fork_flags,
    .has_output = true,
    .run = run_fork,
};

static const struct command list_command = {
    .name = "list",
    .summary = "List snapshots",
    .examples = TEXTS("snapshot list", "snapshot list --output json"),
    .flags = listing_flags,
    .has_output = true,
    .run = run_list,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete snapshots; sandboxes that came from them are unharmed",
    .examples = TEXTS("snapshot delete before-upgrade"),
    .operands = "SNAPSHOT...",
    .run = run_delete,
};

static const struct command *const commands[] = { &list_command, &delete_command, NULL };

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Manage the copies that were kept of sandboxes' files",
    .examples = TEXTS("sandbox snapshot work before-upgrade", "snapshot list",
                      "sandbox create --from-snapshot before-upgrade"),
    .children = commands,
};
