#include "drivers/image/beneath.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/memory.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY)
#define MAX_LINKS 40

int
beneath_open(int root, const char *path, int flags)
{
    const struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    long fd;

    /* A rename or a mount anywhere on the host makes the kernel unsure of a "..". */
    do
        fd = syscall(SYS_openat2, root, *path == '\0' ? "." : path, &how, sizeof(how));
    while (fd < 0 && errno == EAGAIN);
    return (int)fd;
}

/* Returns 1 if it made the folder, or 0 with the target of the link that is in the way. */
static int
make_folder(int parent, const char *name, uid_t owner, gid_t group, char target[PATH_MAX])
{
    if (mkdirat(parent, name, 0755) == 0)
        return fchmodat(parent, name, 0755, 0) < 0 || fchownat(parent, name, owner, group, 0) < 0
                   ? -1
                   : 1;

    ssize_t length = errno == EEXIST ? readlinkat(parent, name, target, PATH_MAX - 1) : -1;
    if (length < 0)
        return -1;
    target[length] = '\0';
    return 0;
}

/* Goes down the path until it is whole or a dangling link is met, which `*path` is then led by. */
static int
make_or_follow(int root, char **path, uid_t owner, gid_t group)
{
    cleanup_fd int parent = beneath_open(root, "", FOLDER_FLAGS);

    for (size_t start = 0, end; parent >= 0 && start < strlen(*path); start = end + 1) {
        end = start + strcspn(*path + start, "/");

        cleanup_free char *partial = xstrndup(*path, end);
        char target[PATH_MAX];
        int next = beneath_open(root, partial, FOLDER_FLAGS);

        if (next < 0 && errno == ENOENT) {
            int made = make_folder(parent, partial + start, owner, group, target);

            if (made == 0) {
                cleanup_free char *old = *path;

                *path =
                    xasprintf("%.*s%s%s", *target == '/' ? 0 : (int)start, old, target, old + end);
                errno = EAGAIN;
            }
            if (made <= 0)
                return -1;
            next = beneath_open(root, partial, FOLDER_FLAGS);
        }

        close_fd(&parent);
        parent = next;
    }
    return take_fd(&parent);
}

int
beneath_make_folders(int root, const char *path, uid_t owner, gid_t group)
{
    int fd = beneath_open(root, path, FOLDER_FLAGS);

    if (fd >= 0 || errno != ENOENT)
        return fd;

    cleanup_free char *followed = xstrdup(path);
    for (int links = 0; links < MAX_LINKS; links++) {
        fd = make_or_follow(root, &followed, owner, group);
        if (fd >= 0 || errno != EAGAIN)
            return fd;
    }

    errno = ELOOP;
    return -1;
}
