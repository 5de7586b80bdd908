#include "drivers/local/shelf.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "drivers/launch.h"
#include "drivers/local/layout.h"

/* In a sandbox's folder, while a snapshot is copied there. */
#define ARRIVING "arriving"

static const char *
path_of(const struct shelf *shelf, struct driver_job *job, const char *part, const char *id)
{
    return arena_printf(&job->arena, "%s/%s/%s", shelf->settings->folder, part, id);
}

int
shelf_open(struct shelf *shelf, const struct driver_settings *settings, const char *launcher,
           struct image_cache *images, struct error *error)
{
    cleanup_free char *path = xasprintf("%s/" LOCAL_SNAPSHOTS, settings->folder);

    *shelf = (struct shelf){ settings, launcher, images };
    return file_make_folders(AT_FDCWD, path, 0700, error);
}

/* A copier keeps the lock on the folder that it fills, so this waits for a killed gateway's. */
static int
lock_folder(int parent, const char *path, struct error *error)
{
    cleanup_fd int folder = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
        return error_errno(error, "cannot open %s", path);
    return take_fd(&folder);
}

static int
remove_folder(int parent, const char *path, struct error *error)
{
    cleanup_fd int folder = lock_folder(parent, path, error);

    if (folder < 0)
        return error->code == ERROR_NOT_FOUND ? 0 : -1;
    return file_remove_tree(parent, path, error);
}

/* Makes the folder `to`, and returns it. */
static int
copy(const struct shelf *shelf, struct driver_job *job, const char *from, int parent,
     const char *to, struct error *error)
{
    struct strings command = { 0 };

    if (mkdirat(parent, to, 0700) < 0)
        return error_errno(error, "cannot make a folder in %s", shelf->settings->folder);

    strings_add(&command, &job->arena, shelf->launcher);
    strings_add(&command, &job->arena, arena_printf(&job->arena, "--copy=%s", from));

    cleanup_fd int folder = lock_folder(parent, to, error);
    if (folder >= 0 && launch_until(&command, folder, &job->cancelled, error) == 0)
        return take_fd(&folder);

    if (!text_ends_with(error->message, strerrordesc_np(ENOSPC)) &&
        !text_ends_with(error->message, strerrordesc_np(EDQUOT)))
        return -1;

    /* Now, before the sandbox is thawed: one with a disk of its own would get I/O errors. */
    (void)file_remove_tree(parent, to, &(struct error){ 0 });
    error->code = ERROR_RESOURCE_EXHAUSTED;
    return -1;
}

static bool
has_contents(int folder)
{
    return faccessat(folder, LOCAL_FILES, F_OK, 0) == 0 ||
           faccessat(folder, LOCAL_DISK, F_OK, 0) == 0;
}

int
shelf_put(const struct shelf *shelf, struct driver_job *job, const char *sandbox_id, int folder,
          const struct driver_snapshot *snapshot, struct error *error)
{
    if (!has_contents(folder))
        return error_set(error, ERROR_NOT_FOUND, "the sandbox's files are gone");

    cleanup_fd int made = copy(shelf, job, path_of(shelf, job, LOCAL_SANDBOXES, sandbox_id),
                               AT_FDCWD, path_of(shelf, job, LOCAL_SNAPSHOTS, snapshot->id), error);
    if (made < 0 || image_hold_same(shelf->images, sandbox_id, snapshot->id, error) < 0)
        return -1;
    if (!snapshot->is_lasting)
        return 0;

    job->progress(job, DRIVER_COPIED, "Writing the snapshot to disk");
    return syncfs(made) < 0 ? error_errno(error, "cannot write the snapshot to disk") : 0;
}

/* What is not there may have been moved by an earlier try. */
static int
move_contents(int from, int to, struct error *error)
{
    if ((renameat(from, LOCAL_DISK, to, LOCAL_DISK) < 0 && errno != ENOENT) ||
        (renameat(from, LOCAL_FILES, to, LOCAL_FILES) < 0 && errno != ENOENT))
        return error_errno(error, "cannot give the sandbox its files");
    if (!has_contents(to))
        return error_set(error, ERROR_NOT_FOUND, "the snapshot's files are gone");
    return 0;
}

int
shelf_take(const struct shelf *shelf, struct driver_job *job, const struct driver_sandbox *sandbox,
           int folder, struct error *error)
{
    const char *path = path_of(shelf, job, LOCAL_SNAPSHOTS, sandbox->snapshot);
    cleanup_fd int snapshot = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (snapshot < 0)
        return error_errno(error, "the snapshot's files are gone");
    if (image_hold_same(shelf->images, sandbox->snapshot, sandbox->id, error) < 0)
        return -1;
    if (sandbox->consumes_snapshot)
        return move_contents(snapshot, folder, error);

    if (remove_folder(folder, ARRIVING, error) < 0)
        return -1;

    cleanup_fd int arriving = copy(shelf, job, path, folder, ARRIVING, error);
    if (arriving < 0 || move_contents(arriving, folder, error) < 0)
        return -1;
    (void)unlinkat(folder, ARRIVING, AT_REMOVEDIR);
    return 0;
}

/* The folder goes last: while it is listed, a later gateway finishes the work. */
int
shelf_remove(const struct shelf *shelf, struct driver_job *job, const char *id, struct error *error)
{
    if (image_release(shelf->images, id, error) < 0)
        return -1;
    return remove_folder(AT_FDCWD, path_of(shelf, job, LOCAL_SNAPSHOTS, id), error);
}

int
shelf_list(const struct shelf *shelf, struct driver_job *job, struct strings *ids,
           struct error *error)
{
    return file_list(AT_FDCWD, path_of(shelf, job, LOCAL_SNAPSHOTS, ""), &job->arena, ids, error);
}
