#include "supervisor/seed.h"

#include <limits.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "supervisor/folders.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static ssize_t copy_folder(int from, int to, int depth, struct error *);

static int
copy_file(int from, int to, const char *name)
{
    cleanup_fd int source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    cleanup_fd int copy = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t moved = source < 0 || copy < 0 ? -1 : 1;

    while (moved > 0)
        moved = sendfile(copy, source, NULL, INT_MAX);
    return (int)moved;
}

static int
copy_link(int from, int to, const char *name)
{
    char target[PATH_MAX] = "";

    return readlinkat(from, name, target, sizeof(target) - 1) < 0 ? -1
                                                                  : symlinkat(target, to, name);
}

static int
copy_attributes(const struct stat *status, int to, const char *name)
{
    const struct timespec times[] = { status->st_atim, status->st_mtim };

    if (fchownat(to, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!S_ISLNK(status->st_mode) && fchmodat(to, name, status->st_mode & ALLPERMS, 0) < 0))
        return -1;
    return utimensat(to, name, times, AT_SYMLINK_NOFOLLOW);
}

static ssize_t
descend(int from, int to, const char *name, int depth, struct error *error)
{
    if (depth >= SEED_MAX_DEPTH)
        return error_set(error, ERROR_FAILED_PRECONDITION, "it is over %d folders deep", depth);

    (void)mkdirat(to, name, 0700);
    cleanup_fd int source = openat(from, name, FOLDER_FLAGS | O_NOFOLLOW);
    cleanup_fd int copy = openat(to, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (source < 0 || copy < 0)
        return error_errno(error, "%s", name);
    return copy_folder(source, copy, depth + 1, error);
}

static ssize_t
copy_entry(int from, int to, const char *name, int depth, struct error *error)
{
    struct stat status;
    ssize_t below = 0;

    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(error, "%s", name);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return 0;

    (void)unlinkat(to, name, 0);
    if (S_ISDIR(status.st_mode) && (below = descend(from, to, name, depth, error)) < 0)
        return -1;
    if ((S_ISREG(status.st_mode) && copy_file(from, to, name) < 0) ||
        (S_ISLNK(status.st_mode) && copy_link(from, to, name) < 0) ||
        copy_attributes(&status, to, name) < 0)
        return error_errno(error, "%s", name);
    return below + 1;
}

static ssize_t
copy_folder(int from, int to, int depth, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };
    ssize_t count = 0;

    if (file_list(from, ".", &arena, &names, error) < 0)
        return -1;

    for (size_t i = 0; i < names.count; i++) {
        ssize_t copied = copy_entry(from, to, names.items[i], depth, error);

        if (copied < 0)
            return -1;
        count += copied;
    }
    return count;
}

ssize_t
seed_copy(int from, int to, struct error *error)
{
    return copy_folder(from, to, 0, error);
}

/* The runtime has made the folder in the image if it was missing, to mount the volume on. */
static int
seed_folder(int image, const char *path, mode_t mode, struct error *error)
{
    struct open_how how = { .flags = FOLDER_FLAGS, .resolve = RESOLVE_IN_ROOT };
    cleanup_fd int hidden = (int)syscall(SYS_openat2, image, path, &how, sizeof(how));
    cleanup_fd int shown = open(path, FOLDER_FLAGS);

    if (hidden < 0 || shown < 0 || fchmod(shown, mode) < 0)
        return error_errno(error, "cannot prepare %s on the volume", path);

    ssize_t count = seed_copy(hidden, shown, error);
    if (count < 0)
        return error_wrap(error, "cannot copy the image's %s to the volume", path);
    if (count > 0 && syncfs(shown) < 0)
        return error_errno(error, "cannot write %s to the volume", path);
    return 0;
}

int
seed_volume(const char *volume, struct error *error)
{
    cleanup_free char *mark = xasprintf("%s/" SEED_MARK, volume);

    if (access(mark, F_OK) == 0)
        return 0;

    /* The root without what is mounted on it. It is attached nowhere, and ends with the function.
     */
    cleanup_fd int image = open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (image < 0)
        return error_errno(error, "cannot read the image's files beneath the volume");

    if (seed_folder(image, DEFAULT_WORKDIR, 0755, error) < 0 ||
        seed_folder(image, "/tmp", 01777, error) < 0)
        return -1;
    return file_replace(mark, "", 0, 0600, error);
}
