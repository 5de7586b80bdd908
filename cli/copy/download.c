#include <libgen.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/copy/copy.h"
#include "cli/copy/tally.h"
#include "cli/interrupt.h"
#include "cli/sandbox.h"
#include "files/receive.h"

struct download {
    struct context *context;
    const char *sandbox;
    const char *remote; /* for messages: what the entries' paths are relative to there */
    const char *root;   /* the folder here that nothing is written outside of */
    const char *name;   /* of the single file; NULL for a tree */
    mode_t umask;
    struct tally tally;
};

static bool
report_failures(void *context, const FileBatch *failures)
{
    struct download *download = context;

    tally_add(&download->tally, download->root, failures);
    return true;
}

static void
take_batch(struct download *download, struct receiver *receiver, const FileBatch *batch)
{
    tally_add(&download->tally, download->remote, batch);

    for (size_t i = 0; i < batch->n_entries; i++) {
        FileEntry *entry = batch->entries[i];

        /* The sandbox chooses neither who else may write here, nor what one file turns into. */
        entry->mode &= ~download->umask;
        if (download->name != NULL) {
            entry->path = download->name;
            entry->kind = FILE_ENTRY__KIND__FILE;
        }
        receiver_take(receiver, entry);
    }
}

static enum call_state
step(struct download *download, struct call *call, struct receiver *receiver, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    FileBatch *batch;
    enum call_state state = call_poll(call, &arena, &batch, error);

    tally_show(&download->tally);
    if (state == CALL_MESSAGE)
        take_batch(download, receiver, batch);
    else if (state == CALL_FAILED)
        sandbox_advise(download->sandbox, error);
    else if (state == CALL_WAITING &&
             connection_wait(download->context->connection, NULL, 0, PROGRESS_TICK_MS, error) < 0)
        return CALL_FAILED;
    return state;
}

static int
receive_all(struct download *download, struct method method, const void *request,
            struct error *error)
{
    cleanup_batcher struct batcher failures = { .emit = report_failures, .context = download };
    cleanup_call struct call *call =
        context_start(download->context, method, request, CALL_NO_DEADLINE, error);

    /* Ctrl-C must not leave a temporary file behind. */
    if (call == NULL || interrupt_defer(error) < 0)
        return -1;
    interrupt_set_cancelling(true);
    call_half_close(call);

    struct receiver *receiver = receiver_open(download->root, &failures);
    enum call_state state = receiver == NULL ? CALL_ENDED : CALL_WAITING;
    while (state > CALL_ENDED && (download->name == NULL || download->tally.failures == 0)) {
        state = step(download, call, receiver, error);
        batcher_flush(&failures);
    }
    receiver_close(receiver);
    if (state == CALL_FAILED)
        return -1;

    batcher_flush(&failures);
    return tally_finish(&download->tally, error);
}

static int
download_folder(struct download *download, const char *source, const char *destination,
                struct error *error)
{
    ReadTreeRequest request = READ_TREE_REQUEST__INIT;

    request.workspace_scope = context_scope(download->context);
    request.sandbox = download->sandbox;
    request.root = source;

    download->remote = arena_printf(&download->context->arena, "%s%s", download->remote, source);
    download->root = destination;
    return receive_all(download, FILES(ReadTree), &request, error);
}

static int
download_file(struct download *download, const char *source, const char *destination,
              struct error *error)
{
    struct arena *arena = &download->context->arena;
    ReadFilesRequest request = READ_FILES_REQUEST__INIT;
    struct stat status;

    if (text_ends_with(destination, "/") ||
        (stat(destination, &status) == 0 && S_ISDIR(status.st_mode))) {
        download->root = destination;
        download->name = copy_last_name(arena, source);
    } else if (lstat(destination, &status) == 0 && S_ISLNK(status.st_mode)) {
        /* An earlier download may have put it there, to lead this one astray. */
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s is a link; remove it, or name the file that it leads to", destination);
    } else {
        download->root = dirname(arena_strdup(arena, destination));
        download->name = copy_last_name(arena, destination);
    }

    request.workspace_scope = context_scope(download->context);
    request.sandbox = download->sandbox;
    request.paths = &source;
    request.n_paths = 1;
    return receive_all(download, FILES(Read), &request, error);
}

int
copy_download(struct context *context, const char *sandbox, const char *source,
              const char *destination, struct error *error)
{
    struct download download = {
        .context = context,
        .sandbox = sandbox,
        .remote = arena_printf(&context->arena, "%s:", sandbox),
        .umask = umask(0),
        .tally.verb = "Download",
    };

    umask(download.umask);
    if (text_empty(destination))
        destination = ".";

    const FileEntry *there = copy_stat(context, sandbox, source, error);
    if (there == NULL)
        return -1;
    if (!text_empty(there->error))
        return error_set(error, ERROR_NOT_FOUND,
                         "cannot download %s:%s: %s\n"
                         "See what is there with: %s sandbox exec -n %s -- ls -l",
                         sandbox, source, there->message, output_program(), sandbox);

    download.tally.total = there->size;
    if (there->kind == FILE_ENTRY__KIND__FOLDER)
        return download_folder(&download, source, destination, error);
    return download_file(&download, source, destination, error);
}
