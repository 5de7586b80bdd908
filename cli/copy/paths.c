#include <libgen.h>
#include <sys/stat.h>

#include "cli/copy/copy.h"
#include "cli/sandbox.h"
#include "files/batch.h"

int
copy_check_source(const char *source, struct error *error)
{
    struct stat status;

    if (lstat(source, &status) < 0)
        return errno == ENOENT
                   ? error_set(error, ERROR_NOT_FOUND, "local path does not exist: %s", source)
                   : error_errno(error, "cannot upload %s", source);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s is not a file, a folder or a link\n"
                         "To send a stream, pipe it to: %s sandbox exec -- sh -c 'cat > FILE'",
                         source, output_program());
    return 0;
}

const FileEntry *
copy_stat(struct context *context, const char *sandbox, const char *path, struct error *error)
{
    FilesRequest request = FILES_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = sandbox;
    request.paths = &path;
    request.n_paths = 1;
    if (context_connect(context, error) == NULL)
        return NULL;

    const FileBatch *batch = context_call(context, FILES(Stat), &request, error);
    if (batch == NULL)
        sandbox_advise(sandbox, error);
    else if (batch->n_entries != 1)
        error_set(error, ERROR_DATA_LOSS, "the sandbox did not say what %s is", path);
    else
        return batch->entries[0];
    return NULL;
}

const char *
copy_last_name(struct arena *arena, const char *path)
{
    const char *name = basename(arena_strdup(arena, path));

    return batch_path_is_plain(name) ? name : "";
}
