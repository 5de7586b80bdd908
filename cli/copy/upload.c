#include <sys/stat.h>

#include "base/text.h"
#include "cli/copy/copy.h"
#include "cli/copy/ignored.h"
#include "cli/copy/tally.h"
#include "cli/sandbox.h"
#include "files/send.h"

struct upload {
    struct context *context;
    WriteFilesRequest request;
    struct call *call;
    enum call_state state; /* CALL_WAITING for as long as the call runs */
    struct error *error;

    /* For messages: what the entries' paths are relative to, here and there. */
    const char *local;
    const char *remote;

    struct tally tally;
    struct ignored ignored;
    size_t n_left_out;
};

static void
take_failures(struct upload *upload)
{
    do {
        cleanup_arena struct arena arena = { 0 };
        FileBatch *failures;

        upload->state = call_poll(upload->call, &arena, &failures, upload->error);
        if (upload->state == CALL_MESSAGE)
            tally_add(&upload->tally, upload->remote, failures);
    } while (upload->state == CALL_MESSAGE);

    if (upload->state == CALL_FAILED)
        sandbox_advise(upload->request.sandbox, upload->error);
}

static void
take_turn(struct upload *upload, int timeout_ms)
{
    tally_show(&upload->tally);
    if (connection_wait(upload->context->connection, NULL, 0, timeout_ms, upload->error) < 0)
        upload->state = CALL_FAILED;
    else
        take_failures(upload);
}

static bool
emit(void *context, const FileBatch *batch)
{
    struct upload *upload = context;

    if (upload->state != CALL_WAITING)
        return false;

    upload->request.entries = (FileEntry **)batch->entries;
    upload->request.n_entries = batch->n_entries;
    call_send(upload->call, &upload->request);
    tally_add(&upload->tally, upload->local, batch);

    take_turn(upload, 0);
    while (upload->state == CALL_WAITING && !call_has_room(upload->call))
        take_turn(upload, PROGRESS_TICK_MS);

    /* A single file that has been refused need not be sent to its end. */
    bool is_tree = !text_empty(upload->request.root);
    return upload->state == CALL_WAITING && (is_tree || upload->tally.failures == 0);
}

static bool
is_wanted(void *context, const char *path, bool is_folder)
{
    struct upload *upload = context;

    if (upload->state != CALL_WAITING)
        return false;

    int covered = ignored_covers(&upload->ignored, path, is_folder, upload->error);
    if (covered < 0)
        upload->state = CALL_FAILED;
    upload->n_left_out += covered > 0;
    return covered == 0;
}

static int
send_all(struct upload *upload, const char *source, const char *name)
{
    cleanup_batcher struct batcher batcher = { .emit = emit, .context = upload };

    upload->call = context_start(upload->context, FILES(Write), &upload->request, CALL_NO_DEADLINE,
                                 upload->error);
    if (upload->call == NULL)
        return -1;

    send_tree(&batcher, source, name, is_wanted);
    batcher_flush(&batcher);

    call_half_close(upload->call);
    while (upload->state == CALL_WAITING)
        take_turn(upload, PROGRESS_TICK_MS);

    if (upload->state == CALL_FAILED)
        return -1;
    if (batcher.stopped && upload->tally.failures == 0)
        return error_set(upload->error, ERROR_DATA_LOSS, "the sandbox stopped taking files");

    if (upload->n_left_out > 0)
        output_line(stderr, STYLE_DIM,
                    "Left out .git and what git ignores, %zu in all; --no-git-ignore sends them",
                    upload->n_left_out);
    return tally_finish(&upload->tally, upload->error);
}

static int
upload_folder(struct upload *upload, const char *source, const char *destination)
{
    struct arena *arena = &upload->context->arena;
    const char *name = copy_last_name(arena, source);

    if (!options_has(&upload->context->options, "no-git-ignore") &&
        ignored_open(&upload->ignored, source, upload->error) < 0)
        return -1;

    upload->request.root = destination;
    upload->remote = arena_printf(arena, "%s%s", upload->remote, destination);
    if (text_empty(name))
        upload->local = source;
    return send_all(upload, source, name);
}

static int
upload_file(struct upload *upload, const char *source, const char *destination)
{
    struct arena *arena = &upload->context->arena;
    bool has_slash = text_ends_with(destination, "/");
    bool is_folder = has_slash || text_equal(destination, ".");

    if (!is_folder) {
        const FileEntry *there =
            copy_stat(upload->context, upload->request.sandbox, destination, upload->error);
        if (there == NULL)
            return -1;
        is_folder = there->kind == FILE_ENTRY__KIND__FOLDER;
    }

    if (is_folder)
        destination = arena_printf(arena, "%s%s%s", destination, has_slash ? "" : "/",
                                   copy_last_name(arena, source));
    return send_all(upload, source, destination);
}

int
copy_upload(struct context *context, const char *sandbox, const char *source,
            const char *destination, struct error *error)
{
    struct upload upload = {
        .context = context,
        .request = WRITE_FILES_REQUEST__INIT,
        .state = CALL_WAITING,
        .error = error,
        .local = "",
        .remote = arena_printf(&context->arena, "%s:", sandbox),
        .tally.verb = "Upload",
    };
    struct stat status;

    if (lstat(source, &status) < 0 || (!S_ISLNK(status.st_mode) && access(source, R_OK) < 0))
        return error_errno(error, "cannot read %s", source);
    if (S_ISREG(status.st_mode))
        upload.tally.total = (uint64_t)status.st_size;
    if (text_empty(destination))
        destination = ".";
    upload.request.workspace_scope = context_scope(context);
    upload.request.sandbox = sandbox;

    int result = S_ISDIR(status.st_mode) ? upload_folder(&upload, source, destination)
                                         : upload_file(&upload, source, destination);
    call_free(&upload.call);
    ignored_free(&upload.ignored);
    return result;
}
