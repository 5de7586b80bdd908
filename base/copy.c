#include "base/copy.h"

#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

#define LARGE_SIZE ((off_t)MIB) /* from which a call more for a file is worth its time */
#define MAX_PATH_SHOWN 200
#define READING (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* The functions that take this return -1 with errno, and leave `path` at the culprit. */
struct copying {
    struct buffer path;
    unsigned depth;

    /*
     * Each file with several names waits for the rest in a folder, under its inode's number. That
     * takes no memory, and no path that could be too long.
     */
    int top;
    int waiting;
    char waiting_name[RANDOM_UUID_SIZE];
};

static int copy_named(struct copying *, int from, int to, const char *name);

static int
copy_range(int from, int to, off_t start, off_t end)
{
    if (start > 0 && lseek(to, start, SEEK_SET) < 0)
        return -1;

    /* Taking the blocks at once saves a tenth of the time. */
    if (end - start >= LARGE_SIZE)
        (void)fallocate(to, FALLOC_FL_KEEP_SIZE, start, end - start);

    while (start < end) {
        /* The first is the quicker, but stays within one file system. */
        ssize_t moved = copy_file_range(from, &start, to, NULL, (size_t)(end - start), 0);

        if (moved < 0 && (errno == EXDEV || errno == EOPNOTSUPP || errno == EINVAL))
            moved = sendfile(to, from, &start, (size_t)(end - start));
        if (moved <= 0)
            return (int)moved;
    }
    return 0;
}

static int
copy_data(int from, int to, const struct stat *status)
{
    off_t hole = 0;

    if (status->st_size >= LARGE_SIZE && ioctl(to, FICLONE, from) == 0)
        return 0;
    if (status->st_blocks * S_BLKSIZE >= status->st_size)
        return copy_range(from, to, 0, status->st_size);

    while (hole < status->st_size) {
        off_t data = lseek(from, hole, SEEK_DATA);

        if (data < 0 && errno == ENXIO)
            break;
        if (data < 0 || (hole = lseek(from, data, SEEK_HOLE)) < 0 ||
            copy_range(from, to, data, hole) < 0)
            return -1;
    }
    return ftruncate(to, status->st_size);
}

static int
copy_attributes(int from, int to)
{
    char names[XATTR_LIST_MAX];
    char value[XATTR_SIZE_MAX];
    ssize_t size = flistxattr(from, NULL, 0);

    if (size > 0)
        size = flistxattr(from, names, sizeof(names));
    if (size < 0)
        return errno == EOPNOTSUPP ? 0 : -1;

    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        bool is_list = text_after(name, "system.posix_acl_") != NULL;

        if (!is_list && text_after(name, "user.") == NULL)
            continue;

        /* A list that came down from the host's folders may name users who do not exist here. */
        ssize_t length = fgetxattr(from, name, value, sizeof(value));
        if (length < 0 ||
            (fsetxattr(to, name, value, (size_t)length, 0) < 0 && !(is_list && errno == EINVAL)))
            return -1;
    }
    return 0;
}

static int
give_owner(int folder, const char *name, const struct stat *status)
{
    return fchownat(folder, name, status->st_uid, status->st_gid,
                    AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

/* In this order, since a new owner takes the set-user-ID bit away. */
static int
copy_status(int from, int to, const struct stat *status)
{
    if (give_owner(to, "", status) < 0 || copy_attributes(from, to) < 0 ||
        fchmod(to, status->st_mode & ALLPERMS) < 0)
        return -1;
    return futimens(to, (struct timespec[]){ status->st_atim, status->st_mtim });
}

static int
copy_file(int from, int to, const char *name, const struct stat *status)
{
    cleanup_fd int original = openat(from, name, READING);
    cleanup_fd int copy =
        original < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (copy < 0 || copy_data(original, copy, status) < 0)
        return -1;
    return copy_status(original, copy, status);
}

static int
copy_link(int from, int to, const char *name)
{
    char target[PATH_MAX + 1];
    ssize_t length = readlinkat(from, name, target, PATH_MAX);

    if (length < 0)
        return -1;
    target[length] = '\0';
    return symlinkat(target, to, name);
}

static int
copy_node(int to, const char *name, const struct stat *status)
{
    if (mknodat(to, name, status->st_mode, 0) < 0)
        return -1;
    return fchmodat(to, name, status->st_mode & ALLPERMS, 0);
}

static int
copy_leaf(int from, int to, const char *name, const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return copy_file(from, to, name, status);

    int made = S_ISLNK(status->st_mode) ? copy_link(from, to, name) : copy_node(to, name, status);
    if (made < 0 || give_owner(to, name, status) < 0)
        return -1;
    return utimensat(to, name, (struct timespec[]){ status->st_atim, status->st_mtim },
                     AT_SYMLINK_NOFOLLOW);
}

static int
open_waiting(struct copying *copying)
{
    random_uuid(copying->waiting_name);
    if (mkdirat(copying->top, copying->waiting_name, 0700) < 0)
        return -1;
    return copying->waiting = openat(copying->top, copying->waiting_name, READING | O_DIRECTORY);
}

static int
copy_shared_leaf(struct copying *copying, int from, int to, const char *name,
                 const struct stat *status)
{
    cleanup_free char *inode =
        xasprintf("%ju-%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);

    if (copying->waiting < 0 && open_waiting(copying) < 0)
        return -1;
    if (linkat(copying->waiting, inode, to, name, 0) == 0)
        return 0;

    /* The original has as many names as can be, so the one that waits must serve as the last. */
    if (errno == EMLINK)
        return renameat(copying->waiting, inode, to, name);
    if (errno != ENOENT || copy_leaf(from, to, name, status) < 0)
        return -1;
    return linkat(to, name, copying->waiting, inode, 0);
}

static int
copy_children(struct copying *copying, int from, int to)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };
    struct error error;

    if (file_list(from, ".", &arena, &names, &error) < 0) {
        errno = error.number;
        return -1;
    }
    for (size_t i = 0; i < names.count; i++) {
        if (copy_named(copying, from, to, names.items[i]) < 0)
            return -1;
    }
    return 0;
}

static int
copy_subfolder(struct copying *copying, int from, int to, const char *name,
               const struct stat *status)
{
    if (++copying->depth > COPY_MAX_DEPTH || mkdirat(to, name, 0700) < 0)
        return -1;

    cleanup_fd int original = openat(from, name, READING | O_DIRECTORY);
    cleanup_fd int copy = original < 0 ? -1 : openat(to, name, READING | O_DIRECTORY);
    if (copy < 0 || copy_children(copying, original, copy) < 0)
        return -1;

    copying->depth--;
    return copy_status(original, copy, status);
}

/* A whiteout is the character device 0. */
static bool
is_device(const struct stat *status)
{
    return S_ISBLK(status->st_mode) || (S_ISCHR(status->st_mode) && status->st_rdev != 0);
}

static int
copy_named(struct copying *copying, int from, int to, const char *name)
{
    size_t length = copying->path.size;
    struct stat status;
    int result;

    buffer_printf(&copying->path, "%s%s", length > 0 ? "/" : "", name);
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;

    if (is_device(&status))
        result = 0;
    else if (S_ISDIR(status.st_mode))
        result = copy_subfolder(copying, from, to, name, &status);
    else if (status.st_nlink > 1)
        result = copy_shared_leaf(copying, from, to, name, &status);
    else
        result = copy_leaf(from, to, name, &status);

    if (result == 0)
        copying->path.size = length;
    return result;
}

static int
finish(struct copying *copying, int result, struct error *error)
{
    int number = errno;
    char path[MAX_PATH_SHOWN];

    text_escape(path, sizeof(path), copying->path.size > 0 ? buffer_text(&copying->path) : ".");
    buffer_free(&copying->path);
    bool has_waiting = copying->waiting >= 0;
    close_fd(&copying->waiting);

    errno = number;
    if (copying->depth > COPY_MAX_DEPTH)
        return error_set(error, ERROR_OUT_OF_RANGE,
                         "folders are nested over the limit of %d deep in %s", COPY_MAX_DEPTH,
                         path);
    if (result < 0)
        return error_errno(error, "cannot copy %s", path);
    return has_waiting ? file_remove_tree(copying->top, copying->waiting_name, error) : 0;
}

int
copy_entry(int from, int to, const char *name, struct error *error)
{
    struct copying copying = { .top = to, .waiting = -1 };

    return finish(&copying, copy_named(&copying, from, to, name), error);
}

int
copy_folder(int from, int to, struct error *error)
{
    struct copying copying = { .top = to, .waiting = -1 };
    struct stat status;

    if (finish(&copying, copy_children(&copying, from, to), error) < 0)
        return -1;
    if (fstat(from, &status) < 0 || copy_status(from, to, &status) < 0)
        return error_errno(error, "cannot copy the folder's own mode");
    return 0;
}
