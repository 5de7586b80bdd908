#include "files/receive.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "files/place.h"

#define TEMPORARY_PREFIX ".nacre-"
#define TEMPORARY_BYTES 8
#define DEFAULT_MODE 0644

struct receiver {
    struct batcher *failures;
    struct place place;
    bool is_tree;
    const char *reason; /* for the next failure, where its errno says too little */

    /* The entry in progress. After a failure it has only its path, until its last piece. */
    char *path;
    const struct folder *folder;
    char name[NAME_MAX + 1];
    char written[NAME_MAX + 1]; /* the name that it has for now, or "" */
    int fd;
    mode_t mode;
    int64_t modified_ns;
};

static int
refuse(struct receiver *receiver, int number, const char *reason)
{
    receiver->reason = reason;
    errno = number;
    return -1;
}

static void
discard(struct receiver *receiver)
{
    close_fd(&receiver->fd);
    if (!text_empty(receiver->written))
        unlinkat(receiver->folder->fd, receiver->written, 0);
    receiver->written[0] = '\0';
}

static void
fail(struct receiver *receiver)
{
    int number = errno;

    discard(receiver);
    batcher_fail(receiver->failures, receiver->path, number, take_pointer(&receiver->reason));
}

static void
end_entry(struct receiver *receiver)
{
    discard(receiver);
    free(take_pointer(&receiver->path));
}

static void
abandon(struct receiver *receiver)
{
    if (receiver->fd >= 0) {
        refuse(receiver, EIO, "its last piece never came, so it was not written");
        fail(receiver);
    }
    end_entry(receiver);
}

static int
enter(struct receiver *receiver, const char *path, size_t length)
{
    if (receiver->is_tree) {
        receiver->folder = place_enter(&receiver->place, path, length);
        if (receiver->folder == NULL && errno == ENOTDIR)
            return refuse(receiver, ENOTDIR, "a link or a file stands where a folder should be");
        return receiver->folder == NULL ? -1 : 0;
    }

    cleanup_free char *folder = length == 0 ? xstrdup(".") : xstrndup(path, length);
    receiver->folder = &receiver->place.folders[0];
    return place_open(&receiver->place, folder);
}

/* Sets `folder` and `name`. */
static int
locate(struct receiver *receiver, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash == NULL ? path : slash + 1;

    if (!batch_path_is_plain(name))
        return refuse(receiver, EISDIR, NULL);
    if (strlen(name) > NAME_MAX)
        return refuse(receiver, ENAMETOOLONG, NULL);

    memcpy(receiver->name, name, strlen(name) + 1);
    return enter(receiver, path, slash == NULL ? 0 : MAX((size_t)(slash - path), 1));
}

static void
choose_temporary_name(struct receiver *receiver)
{
    uint8_t bytes[TEMPORARY_BYTES];

    random_bytes(bytes, sizeof(bytes));
    text_hex(stpcpy(receiver->written, TEMPORARY_PREFIX), bytes, sizeof(bytes));
}

static int
put_in_place(struct receiver *receiver)
{
    int folder = receiver->folder->fd;

    if (!text_equal(receiver->written, receiver->name) &&
        renameat(folder, receiver->written, folder, receiver->name) < 0)
        return -1;
    receiver->written[0] = '\0';
    return 0;
}

/* A rename would replace a device, or a file that its mode protects; open(2) does neither. */
static int
check_target(struct receiver *receiver, bool replaces_link)
{
    int folder = receiver->folder->fd;
    struct stat old;

    if (fstatat(folder, receiver->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (S_ISLNK(old.st_mode))
        return replaces_link ? 0 : refuse(receiver, EINVAL, "it is a link that leads to no file");
    if (S_ISDIR(old.st_mode))
        return refuse(receiver, EISDIR, NULL);
    if (!S_ISREG(old.st_mode))
        return refuse(receiver, EINVAL, "not a regular file");

    receiver->mode = old.st_mode & ACCESSPERMS;
    return receiver->is_tree ? 0 : faccessat(folder, receiver->name, W_OK, 0);
}

static int
create(struct receiver *receiver)
{
    receiver->fd = openat(receiver->folder->fd, receiver->written,
                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (receiver->fd < 0)
        receiver->written[0] = '\0';
    return receiver->fd < 0 ? -1 : 0;
}

static int
begin_file(struct receiver *receiver, const FileEntry *entry)
{
    cleanup_free char *real = receiver->is_tree ? NULL : realpath(entry->path, NULL);

    if (locate(receiver, real != NULL ? real : entry->path) < 0)
        return -1;

    /* Most of a tree is small files in new folders, where a rename would double the work. */
    receiver->mode = DEFAULT_MODE;
    if (receiver->folder->is_new && !entry->more) {
        memcpy(receiver->written, receiver->name, sizeof(receiver->written));
        (void)create(receiver);
    }
    if (receiver->fd < 0) {
        if (check_target(receiver, receiver->is_tree) < 0)
            return -1;
        choose_temporary_name(receiver);
        if (create(receiver) < 0)
            return -1;
    }

    if (entry->optional_mode_case == FILE_ENTRY__OPTIONAL_MODE_MODE)
        receiver->mode = entry->mode & ACCESSPERMS;
    receiver->modified_ns = entry->modified_ns;
    return 0;
}

static int
write_piece(struct receiver *receiver, const FileEntry *entry)
{
    if (file_write_all(receiver->fd, entry->data.data, entry->data.len) < 0)
        return -1;
    if (entry->more)
        return 0;

    /* Some file systems, such as FAT, have no modes to set. The contents matter more. */
    (void)fchmod(receiver->fd, receiver->mode);
    (void)place_set_time(receiver->fd, receiver->modified_ns);
    return close(take_fd(&receiver->fd)) < 0 ? -1 : put_in_place(receiver);
}

static int
make_link(struct receiver *receiver, const FileEntry *entry)
{
    if (text_empty(entry->link_target))
        return refuse(receiver, EINVAL, "the link has no target");
    if (locate(receiver, entry->path) < 0 || check_target(receiver, true) < 0)
        return -1;

    choose_temporary_name(receiver);
    if (symlinkat(entry->link_target, receiver->folder->fd, receiver->written) < 0)
        return -1;
    return put_in_place(receiver);
}

static int
make_folder(struct receiver *receiver, const FileEntry *entry)
{
    if (enter(receiver, entry->path, strlen(entry->path)) < 0)
        return -1;

    if (receiver->is_tree)
        place_describe(&receiver->place, entry);
    else if (entry->optional_mode_case == FILE_ENTRY__OPTIONAL_MODE_MODE)
        return chmod(entry->path, entry->mode & ACCESSPERMS);
    return 0;
}

static int
begin(struct receiver *receiver, const FileEntry *entry)
{
    if (text_empty(entry->path))
        return refuse(receiver, EINVAL, "the path is empty");
    if (strlen(entry->path) >= PATH_MAX)
        return refuse(receiver, ENAMETOOLONG, NULL);
    if (receiver->is_tree && !batch_path_is_plain(entry->path))
        return refuse(receiver, EINVAL, "a path in a tree must be relative, with no . or ..");

    switch (entry->kind) {
    case FILE_ENTRY__KIND__FILE:
        return begin_file(receiver, entry);
    case FILE_ENTRY__KIND__FOLDER:
        return make_folder(receiver, entry);
    case FILE_ENTRY__KIND__LINK:
        return make_link(receiver, entry);
    case FILE_ENTRY__KIND__OTHER:
        return 0;
    default:
        return refuse(receiver, EINVAL, "the entry is of an unknown kind");
    }
}

void
receiver_take(struct receiver *receiver, const FileEntry *entry)
{
    if (receiver->path != NULL && strncmp(receiver->path, entry->path, PATH_MAX) != 0)
        abandon(receiver);

    if (!text_empty(entry->error)) {
        end_entry(receiver);
        return;
    }

    if (receiver->path == NULL) {
        receiver->path = xstrndup(entry->path, PATH_MAX);
        if (begin(receiver, entry) < 0)
            fail(receiver);
    }
    if (receiver->fd >= 0 && write_piece(receiver, entry) < 0)
        fail(receiver);
    if (!entry->more)
        end_entry(receiver);
}

struct receiver *
receiver_open(const char *root, struct batcher *failures)
{
    cleanup_free struct receiver *receiver = xcalloc(1, sizeof(*receiver));

    receiver->failures = failures;
    receiver->is_tree = root != NULL;
    receiver->fd = -1;
    if (root != NULL && place_open(&receiver->place, root) < 0) {
        batcher_fail(failures, ".", errno, NULL);
        return NULL;
    }
    return take_pointer(&receiver);
}

void
receiver_close(struct receiver *receiver)
{
    if (receiver == NULL)
        return;

    abandon(receiver);
    place_close(&receiver->place);
    free(receiver);
}
