#include "files/send.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/text.h"

#define NS_PER_SECOND 1000000000

/* Opening a pipe must not wait for a writer. */
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct walk {
    struct batcher *batcher;
    send_filter *filter;
    bool whole; /* with contents and subfolders; a listing has neither */
    size_t depth;
    size_t prefix; /* how much of the path is the tree's own name */
    char path[PATH_MAX + NAME_MAX + 1];
};

static FileEntry *
describe(struct batcher *batcher, const char *path, const struct stat *status)
{
    FileEntry *entry = batcher_add(batcher, path);
    int64_t most = INT64_MAX / NS_PER_SECOND - 1;

    entry->kind = S_ISREG(status->st_mode)   ? FILE_ENTRY__KIND__FILE
                  : S_ISDIR(status->st_mode) ? FILE_ENTRY__KIND__FOLDER
                  : S_ISLNK(status->st_mode) ? FILE_ENTRY__KIND__LINK
                                             : FILE_ENTRY__KIND__OTHER;
    entry->optional_mode_case = FILE_ENTRY__OPTIONAL_MODE_MODE;
    entry->mode = status->st_mode & ACCESSPERMS;
    entry->modified_ns =
        MAX(-most, MIN(status->st_mtim.tv_sec, most)) * NS_PER_SECOND + status->st_mtim.tv_nsec;
    entry->size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    return entry;
}

static void
send_link(struct batcher *batcher, int folder, const char *name, const char *path,
          const struct stat *status)
{
    char target[PATH_MAX] = "";

    if (readlinkat(folder, name, target, sizeof(target) - 1) < 0)
        batcher_fail(batcher, path, errno, NULL);
    else if (!text_is_utf8(target, strlen(target)))
        batcher_fail(batcher, path, EINVAL, "the link's target is not UTF-8");
    else
        batcher_set_target(batcher, describe(batcher, path, status), target);
}

void
send_status(struct batcher *batcher, const char *path)
{
    struct stat status, target;

    if (lstat(path, &status) < 0)
        batcher_fail(batcher, path, errno, NULL);
    else if (S_ISLNK(status.st_mode))
        send_link(batcher, AT_FDCWD, path, path, stat(path, &target) == 0 ? &target : &status);
    else
        describe(batcher, path, &status);
}

static void
fail_to_read(struct batcher *batcher, const char *path, int failure)
{
    batcher_fail(batcher, path, failure, failure == ENODATA ? "it shrank while it was read" : NULL);
}

/* An early end is not proof: files in /sys claim more than they hold. */
static bool
has_shrunk(int fd, uint64_t size)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (uint64_t)status.st_size < size;
}

/* Sends a piece that is not the last, without reading it. Returns the next, or NULL on failure. */
static FileEntry *
move_chunk(struct batcher *batcher, FileEntry *entry, int fd, const char *path)
{
    entry->more = true;

    int failure = batcher_flush_from(batcher, fd);
    if (failure == 0)
        return batcher_add(batcher, path);

    fail_to_read(batcher, path, failure);
    return NULL;
}

/* `fd` is the result of an open, whose failure is reported here. A length of 0 is no limit. */
static void
send_contents(struct batcher *batcher, int fd, const char *path, uint64_t offset, uint64_t length)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0) {
        batcher_fail(batcher, path, errno, NULL);
        return;
    }
    if (!S_ISREG(status.st_mode)) {
        if (S_ISDIR(status.st_mode))
            batcher_fail(batcher, path, EISDIR, NULL);
        else
            batcher_fail(batcher, path, EINVAL, "not a regular file");
        return;
    }

    /* A growing log ends where it did when opened. Files in /proc claim to be empty. */
    uint64_t size = (uint64_t)status.st_size;
    uint64_t left = size == 0 ? UINT64_MAX : size - MIN(offset, size);
    if (length > 0)
        left = MIN(left, length);
    if (offset > 0 && lseek(fd, (off_t)MIN(offset, INT64_MAX), SEEK_SET) < 0)
        left = 0;

    FileEntry *entry = describe(batcher, path, &status);
    while (left > 0 && !batcher->stopped) {
        if (size > 0 && left > BATCH_CHUNK && batcher->emit_from != NULL &&
            batcher->data_size == 0) {
            left -= BATCH_CHUNK;
            if ((entry = move_chunk(batcher, entry, fd, path)) == NULL)
                return;
            continue;
        }

        ssize_t got = batcher_read(batcher, fd, left);
        int failure = got < 0 ? errno : 0;

        if (got == 0 && size > BATCH_CHUNK && has_shrunk(fd, size))
            failure = ENODATA;

        left = got > 0 ? left - (uint64_t)got : 0;
        entry->more = failure != 0 || left > 0;
        if (failure != 0)
            fail_to_read(batcher, path, failure);
        else if (left > 0)
            entry = batcher_add(batcher, path);
    }
}

void
send_file(struct batcher *batcher, const char *path, uint64_t offset, uint64_t length)
{
    cleanup_fd int fd = open(path, OPEN_FLAGS);

    send_contents(batcher, fd, path, offset, length);
}

static void walk_folder(struct walk *, int parent, const char *name, int flags);

static bool
is_wanted(const struct walk *walk, bool is_folder)
{
    return walk->filter == NULL || walk->depth == 0 ||
           walk->filter(walk->batcher->context, walk->path + walk->prefix, is_folder);
}

/* The recursion through walk_folder is at most BATCH_MAX_DEPTH deep. */
static void
visit(struct walk *walk, int folder, const char *name, unsigned char type)
{
    struct batcher *batcher = walk->batcher;
    struct stat status = { .st_mode = S_IFREG };

    /* Most entries are files, which are looked at once they are open. */
    if ((type != DT_REG || !walk->whole) &&
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        batcher_fail(batcher, walk->path, errno, NULL);
        return;
    }
    if (!is_wanted(walk, S_ISDIR(status.st_mode)))
        return;

    size_t length = strlen(walk->path);
    if (length >= PATH_MAX) {
        batcher_fail(batcher, walk->path, ENAMETOOLONG, NULL);
    } else if (!text_is_utf8(walk->path, length)) {
        batcher_fail(batcher, walk->path, EINVAL, "the name is not UTF-8; rename it");
    } else if (S_ISLNK(status.st_mode)) {
        send_link(batcher, folder, name, walk->path, &status);
    } else if (S_ISREG(status.st_mode) && walk->whole) {
        cleanup_fd int fd = openat(folder, name, OPEN_FLAGS | O_NOFOLLOW);

        send_contents(batcher, fd, walk->path, 0, 0);
    } else {
        describe(batcher, walk->path, &status);
        if (S_ISDIR(status.st_mode) && walk->whole)
            walk_folder(walk, folder, name, O_NOFOLLOW);
    }
}

/* Returns 0 or an errno. */
static int
visit_all(struct walk *walk, DIR *listing)
{
    char *end = strchr(walk->path, '\0');
    char *place = end == walk->path || end[-1] == '/' ? end : stpcpy(end, "/");
    int failure = 0;

    walk->depth++;
    while (!walk->batcher->stopped) {
        errno = 0;
        const struct dirent *child = readdir(listing);
        if (child == NULL || strlen(child->d_name) > NAME_MAX) {
            failure = child == NULL ? errno : ENAMETOOLONG;
            break;
        }

        memcpy(place, child->d_name, strlen(child->d_name) + 1);
        if (batch_path_is_plain(child->d_name))
            visit(walk, dirfd(listing), child->d_name, child->d_type);
    }
    walk->depth--;

    *end = '\0';
    return failure;
}

static void
walk_folder(struct walk *walk, int parent, const char *name, int flags)
{
    if (walk->depth >= BATCH_MAX_DEPTH) {
        batcher_fail(walk->batcher, walk->path, ENAMETOOLONG, "folders are nested too deeply");
        return;
    }

    cleanup_fd int fd = openat(parent, name, OPEN_FLAGS | O_DIRECTORY | flags);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    int failure = errno;

    if (listing != NULL) {
        take_fd(&fd);
        failure = visit_all(walk, listing);
        closedir(listing);
    }
    if (failure != 0)
        batcher_fail(walk->batcher, text_empty(walk->path) ? "." : walk->path, failure, NULL);
}

static bool
start_at(struct walk *walk, const char *name)
{
    size_t length = strlen(name);

    if (length >= PATH_MAX) {
        batcher_fail(walk->batcher, name, ENAMETOOLONG, NULL);
        return false;
    }
    memcpy(walk->path, name, length + 1);
    walk->prefix = length > 0 ? length + 1 : 0;
    return true;
}

void
send_listing(struct batcher *batcher, const char *path)
{
    struct walk walk = { .batcher = batcher };

    if (start_at(&walk, path))
        walk_folder(&walk, AT_FDCWD, path, 0);
}

void
send_tree(struct batcher *batcher, const char *source, const char *name, send_filter *filter)
{
    struct walk walk = { .batcher = batcher, .filter = filter, .whole = true };

    if (text_empty(name))
        walk_folder(&walk, AT_FDCWD, source, 0);
    else if (start_at(&walk, name))
        visit(&walk, AT_FDCWD, source, DT_UNKNOWN);
}
