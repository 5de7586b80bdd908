#include "supervisor/files.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/text.h"
#include "files/receive.h"
#include "files/send.h"
#include "supervisor/sftp/sftp.h"

static bool
emit_head(struct buffer *output, const FileBatch *batch, struct slice *tail)
{
    struct error error;
    bool sent = batch_pack(batch, output, tail, &error) == 0 &&
                file_write_all(STDOUT_FILENO, output->data, output->size) == 0;

    buffer_consume(output, output->size);
    return sent;
}

static bool
emit(void *output, const FileBatch *batch)
{
    struct slice tail;

    return emit_head(output, batch, &tail) &&
           file_write_all(STDOUT_FILENO, tail.data, tail.size) == 0;
}

/* The pipe gets the file's own pages, so the gateway is the first to touch them. */
static int
emit_from(void *output, const FileBatch *batch, int fd)
{
    struct slice tail;
    ssize_t moved;

    if (!emit_head(output, batch, &tail))
        return -1;

    size_t left = tail.size;
    while (left > 0 && (moved = splice(fd, NULL, STDOUT_FILENO, NULL, left, 0)) > 0)
        left -= (size_t)moved;
    if (left == 0)
        return 0;

    /* Not every file system can splice. The size has been sent, so what is missing is zeros. */
    cleanup_free uint8_t *rest = xcalloc(1, left);
    size_t filled = 0;
    while (filled < left &&
           (moved = TEMP_FAILURE_RETRY(read(fd, rest + filled, left - filled))) > 0)
        filled += (size_t)moved;

    int failure = filled == left ? 0 : moved < 0 ? errno : ENODATA;
    return file_write_all(STDOUT_FILENO, rest, left) < 0 ? -1 : failure;
}

/* The next read fails, and the file in progress is then removed as after any other failure. */
static void
stop_reading(UNUSED int number)
{
    /* NOLINTBEGIN(bugprone-signal-handler): POSIX lets a handler save and restore errno. */
    int saved = errno;

    close(STDIN_FILENO);
    errno = saved;
    /* NOLINTEND(bugprone-signal-handler) */
}

/* Returns whether the input ended between two batches. */
static bool
receive_all(struct receiver *receiver, struct batcher *failures)
{
    cleanup_buffer struct buffer input = { 0 };

    while (!failures->stopped) {
        cleanup_arena struct arena arena = { 0 };
        FileBatch *batch;
        struct error error;
        int found = batch_unpack(&input, &arena, &batch, &error);

        if (found < 0)
            return false;
        if (found > 0) {
            for (size_t i = 0; i < batch->n_entries; i++)
                receiver_take(receiver, batch->entries[i]);
            batcher_flush(failures);
            continue;
        }

        size_t wanted = batch_wanted(&input);
        uint8_t *room = buffer_reserve(&input, wanted);
        ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, room, wanted));
        if (got <= 0)
            return got == 0 && input.size == 0;
        buffer_commit(&input, (size_t)got);
    }
    return false;
}

static bool
write_files(const char *root, struct batcher *failures)
{
    (void)signal(SIGTERM, stop_reading);
    (void)signal(SIGPIPE, SIG_IGN);

    struct receiver *receiver = receiver_open(text_empty(root) ? NULL : root, failures);
    bool complete = receiver == NULL || receive_all(receiver, failures);

    receiver_close(receiver);
    return complete;
}

/* Returns 0 or an errno. A folder is emptied only once it is known that it may be removed. */
static int
remove_path(const char *path, bool recursive)
{
    cleanup_free char *bare = xstrdup(path);
    struct error error;

    for (size_t length = strlen(bare); length > 1 && bare[length - 1] == '/'; length--)
        bare[length - 1] = '\0';
    if (!batch_path_is_plain(basename(bare)))
        return EINVAL;

    if (unlink(path) == 0)
        return 0;
    if (errno != EISDIR || !recursive)
        return errno;
    if (rmdir(bare) == 0)
        return 0;
    if (errno != ENOTEMPTY)
        return errno;
    return file_remove_tree(AT_FDCWD, bare, &error) < 0 ? error.number : 0;
}

static void
serve_path(const Link__Files *request, const char *path, struct batcher *batcher)
{
    int failure = 0;

    if (text_empty(path))
        batcher_fail(batcher, path, EINVAL, "the path is empty");
    else if (request->operation == LINK__FILES__OPERATION__STAT)
        send_status(batcher, path);
    else if (request->operation == LINK__FILES__OPERATION__LIST)
        send_listing(batcher, path);
    else if (request->operation == LINK__FILES__OPERATION__READ)
        send_file(batcher, path, request->offset, request->length);
    else
        failure = remove_path(path, request->recursive);

    if (failure != 0)
        batcher_fail(batcher, path, failure, NULL);
}

int
files_run(const Link__Files *request)
{
    cleanup_buffer struct buffer output = { 0 };
    cleanup_batcher struct batcher batcher = { .emit = emit,
                                               .emit_from = emit_from,
                                               .context = &output };
    bool complete = true;

    prctl(PR_SET_NAME, "nacre-files");

    switch (request->operation) {
    case LINK__FILES__OPERATION__STAT:
    case LINK__FILES__OPERATION__LIST:
    case LINK__FILES__OPERATION__READ:
    case LINK__FILES__OPERATION__REMOVE:
        for (size_t i = 0; i < request->n_paths; i++)
            serve_path(request, request->paths[i], &batcher);
        break;
    case LINK__FILES__OPERATION__READ_TREE:
        send_tree(&batcher, request->root, "", NULL);
        break;
    case LINK__FILES__OPERATION__WRITE:
        complete = write_files(request->root, &batcher);
        break;
    case LINK__FILES__OPERATION__SFTP:
        complete = sftp_serve();
        break;
    default:
        complete = false;
    }

    batcher_flush(&batcher);
    return complete && !batcher.stopped ? EXIT_SUCCESS : EXIT_FAILURE;
}
