/*
 * The Files service: a call joined to the supervisor's built-in command, with back-pressure both
 * ways. All the work is done inside the sandbox, so the gateway opens no path. Every batch that
 * comes out is checked before a client sees it.
 */
#include <limits.h>

#include "base/text.h"
#include "files/batch.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/audit/calls.h"
#include "gateway/sandbox/command.h"
#include "proto/messages.h"

#define MAX_PATHS 10000
#define MAX_PATHS_SIZE MIB

/* Lives in the call's arena. */
struct transfer {
    struct rpc_call *call;
    struct command *command;
    bool reads_tree;
    bool is_within_file;
    size_t n_batches;
    struct buffer input;  /* the batch that the command is taking */
    struct buffer output; /* the part that has come of its next */
};

/* Without an error, the call succeeds. */
static void
end(struct transfer *transfer, const struct error *error)
{
    command_free(transfer->command);
    buffer_free(&transfer->input);
    buffer_free(&transfer->output);

    if (error == NULL)
        rpc_finish(transfer->call);
    else
        rpc_fail(transfer->call, error);
}

/* A client that joins a tree's paths to a folder of its own must not be led out of that. */
static int
check_tree(const FileBatch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->n_entries; i++) {
        const FileEntry *entry = batch->entries[i];
        bool is_root = text_equal(entry->path, ".") && !text_empty(entry->error);

        if (!is_root && !batch_path_is_plain(entry->path))
            return error_set(error, ERROR_DATA_LOSS, "a path leads out of the tree");
    }
    return 0;
}

/* Returns 1 if there was a whole batch to pass on. */
static int
pass_batch(struct transfer *transfer, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    FileBatch *batch;
    int found = batch_unpack(&transfer->output, &arena, &batch, error);

    if (found <= 0)
        return found;
    if (batch->n_entries == 0)
        return error_set(error, ERROR_DATA_LOSS, "a batch is empty");
    if (transfer->reads_tree && check_tree(batch, error) < 0)
        return -1;

    rpc_send(transfer->call, batch);
    return 1;
}

static void
command_output(void *context, int fd, struct slice bytes)
{
    struct transfer *transfer = context;
    struct error error;
    int passed;

    if (fd != STDOUT_FILENO)
        return;

    buffer_append(&transfer->output, bytes.data, bytes.size);
    while ((passed = pass_batch(transfer, &error)) > 0)
        continue;

    if (passed < 0) {
        error.code = ERROR_DATA_LOSS;
        error.field[0] = '\0';
        error_wrap(&error, "the sandbox's answer is not valid");
        end(transfer, &error);
    } else if (rpc_is_congested(transfer->call)) {
        command_pause_output(transfer->command, true);
    }
}

static void
command_took_input(void *context)
{
    struct transfer *transfer = context;

    buffer_consume(&transfer->input, transfer->input.size);
    rpc_receive(transfer->call);
}

static void
command_ended(void *context, const Link__Exit *exit, const struct error *error)
{
    struct transfer *transfer = context;
    struct error cause;

    if (error == NULL && (exit->code != 0 || transfer->output.size > 0)) {
        error_set(&cause, ERROR_ABORTED,
                  "the sandbox's process for files ended early, with status %u: something in the "
                  "sandbox killed it, or memory ran out",
                  exit->code);
        error = &cause;
    }
    end(transfer, error);
}

static void
call_cancelled(void *context)
{
    end(context, &rpc_caller_gone);
}

static void
call_drained(void *context)
{
    struct transfer *transfer = context;

    command_pause_output(transfer->command, false);
}

/* A file that comes in pieces is named once. */
static void
audit_paths(struct transfer *transfer, const WriteFilesRequest *request)
{
    struct audit_entry *entry = audit_entry_of(transfer->call);

    for (size_t i = 0; i < request->n_entries && audit_has_room(entry); i++) {
        if (!transfer->is_within_file) {
            cleanup_free char *argument = xasprintf("path=%s", request->entries[i]->path);

            audit_add_argument(entry, argument);
        }
        transfer->is_within_file = request->entries[i]->more;
    }
    if (transfer->n_batches++ == 0)
        audit_save(entry);
}

static void
call_received(void *context, const void *message)
{
    struct transfer *transfer = context;
    const WriteFilesRequest *request = message;
    FileBatch batch = FILE_BATCH__INIT;
    struct slice tail;
    struct error error;

    if (request == NULL) {
        command_end_input(transfer->command);
        return;
    }

    audit_paths(transfer, request);
    batch.entries = request->entries;
    batch.n_entries = request->n_entries;
    if (batch_pack(&batch, &transfer->input, &tail, &error) < 0)
        end(transfer, &error);
    else
        command_write_both(transfer->command,
                           (struct slice){ transfer->input.data, transfer->input.size }, tail);
}

static int
check_request(const Link__Files *files, struct error *error)
{
    size_t size = 0;

    for (size_t i = 0; i < files->n_paths; i++)
        size += strlen(files->paths[i]);
    if (files->n_paths > MAX_PATHS || size > MAX_PATHS_SIZE)
        return error_invalid(error, "paths", "a call takes at most %d, of %zu MiB in all",
                             MAX_PATHS, MAX_PATHS_SIZE / MIB);

    if (strlen(files->root) >= PATH_MAX)
        return error_invalid(error, "root", "longer than %d bytes", PATH_MAX - 1);
    if (files->operation == LINK__FILES__OPERATION__READ_TREE && text_empty(files->root))
        return error_invalid(error, "root", "must not be empty; the working folder is \".\"");
    return 0;
}

/* Returns NULL if the call has failed. */
static struct transfer *
start(struct rpc_call *call, const WorkspaceSelector *scope, const char *name, Link__Files *files)
{
    static const struct command_events command_events = { command_output, command_took_input,
                                                          command_ended };
    static const struct rpc_events call_events = { call_cancelled, call_drained, call_received };
    struct transfer *transfer = arena_new(rpc_arena(call), struct transfer);
    Link__Down down = LINK__DOWN__INIT;
    struct sandbox *sandbox = NULL;
    struct error error;

    transfer->call = call;
    transfer->reads_tree = files->operation == LINK__FILES__OPERATION__READ_TREE;
    down.body_case = LINK__DOWN__BODY_FILES;
    down.files = files;

    if (check_request(files, &error) == 0)
        sandbox = scope_ready_sandbox(call, scope, name, &error);
    if (sandbox != NULL)
        transfer->command = command_start(sandbox->link, &down, &command_events, transfer, &error);
    if (transfer->command == NULL) {
        rpc_fail(call, &error);
        return NULL;
    }

    rpc_attend(call, &call_events, transfer);
    return transfer;
}

static Link__Files
describe(Link__Files__Operation operation, const char **paths, size_t n_paths)
{
    Link__Files files = LINK__FILES__INIT;

    files.operation = operation;
    files.paths = paths;
    files.n_paths = n_paths;
    return files;
}

void
api_stat_files(struct rpc_call *call, const void *message)
{
    const FilesRequest *request = message;
    Link__Files files = describe(LINK__FILES__OPERATION__STAT, request->paths, request->n_paths);

    start(call, request->workspace_scope, request->sandbox, &files);
}

void
api_list_files(struct rpc_call *call, const void *message)
{
    const FilesRequest *request = message;
    Link__Files files = describe(LINK__FILES__OPERATION__LIST, request->paths, request->n_paths);

    start(call, request->workspace_scope, request->sandbox, &files);
}

void
api_read_files(struct rpc_call *call, const void *message)
{
    const ReadFilesRequest *request = message;
    Link__Files files = describe(LINK__FILES__OPERATION__READ, request->paths, request->n_paths);

    files.offset = request->offset;
    files.length = request->length;
    start(call, request->workspace_scope, request->sandbox, &files);
}

void
api_read_tree(struct rpc_call *call, const void *message)
{
    const ReadTreeRequest *request = message;
    Link__Files files = describe(LINK__FILES__OPERATION__READ_TREE, NULL, 0);

    files.root = request->root;
    start(call, request->workspace_scope, request->sandbox, &files);
}

void
api_write_files(struct rpc_call *call, const void *message)
{
    const WriteFilesRequest *request = message;
    Link__Files files = describe(LINK__FILES__OPERATION__WRITE, NULL, 0);

    files.root = request->root;
    struct transfer *transfer = start(call, request->workspace_scope, request->sandbox, &files);
    if (transfer != NULL) {
        rpc_send_headers(call);
        call_received(transfer, request);
    }
}

void
api_remove_files(struct rpc_call *call, const void *message)
{
    const RemoveFilesRequest *request = message;
    Link__Files files = describe(LINK__FILES__OPERATION__REMOVE, request->paths, request->n_paths);

    files.recursive = request->recursive;
    start(call, request->workspace_scope, request->sandbox, &files);
}
