#include "files/place.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define NS_PER_SECOND 1000000000
#define FOLDER_FLAGS (O_DIRECTORY | O_CLOEXEC)

int
place_set_time(int fd, int64_t modified_ns)
{
    struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
                                { modified_ns / NS_PER_SECOND, modified_ns % NS_PER_SECOND } };

    if (times[1].tv_nsec < 0) {
        times[1].tv_sec--;
        times[1].tv_nsec += NS_PER_SECOND;
    }
    return modified_ns == 0 ? 0 : futimens(fd, times);
}

/* A folder of someone else's can take our files and still refuse these, which is no loss. */
static void
leave(struct place *place)
{
    struct folder *folder = &place->folders[--place->depth];

    if (folder->mode >= 0)
        (void)fchmod(folder->fd, (mode_t)folder->mode);
    (void)place_set_time(folder->fd, folder->modified_ns);
    close_fd(&folder->fd);
    free(folder->name);
}

void
place_close(struct place *place)
{
    while (place->depth > 0)
        leave(place);
}

int
place_open(struct place *place, const char *root)
{
    struct error error;
    int fd = open(root, O_PATH | FOLDER_FLAGS);
    bool is_new = fd < 0 && errno == ENOENT;

    if (is_new && file_make_folders(AT_FDCWD, root, ACCESSPERMS, &error) < 0) {
        errno = error.number;
        return -1;
    }
    if (is_new)
        fd = open(root, O_PATH | FOLDER_FLAGS);
    if (fd < 0)
        return -1;

    place_close(place);
    place->folders[place->depth++] = (struct folder){ .fd = fd, .mode = -1 };
    return 0;
}

static int
descend(struct place *place, const char *start, size_t length)
{
    cleanup_free char *name = xstrndup(start, length);
    int parent = place->folders[place->depth - 1].fd;

    if (place->depth == COUNT(place->folders)) {
        errno = ENAMETOOLONG;
        return -1;
    }

    bool is_new = mkdirat(parent, name, ACCESSPERMS) == 0;
    int cause = errno;
    int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | FOLDER_FLAGS);
    if (fd < 0 && errno == EACCES)
        fd = openat(parent, name, O_PATH | O_NOFOLLOW | FOLDER_FLAGS);
    if (fd < 0 && errno == ENOENT && !is_new)
        errno = cause;
    if (fd < 0)
        return -1;

    place->folders[place->depth++] =
        (struct folder){ .fd = fd, .name = take_pointer(&name), .is_new = is_new, .mode = -1 };
    return 0;
}

struct folder *
place_enter(struct place *place, const char *path, size_t length)
{
    size_t level = 1;

    for (size_t at = 0; at < length; level++) {
        size_t size = strcspn(path + at, "/");
        const char *open = level < place->depth ? place->folders[level].name : "";

        if (strlen(open) != size || memcmp(open, path + at, size) != 0) {
            while (place->depth > level)
                leave(place);
            if (descend(place, path + at, size) < 0)
                return NULL;
        }
        at += size + 1;
    }

    while (place->depth > level)
        leave(place);
    return &place->folders[level - 1];
}

void
place_describe(struct place *place, const FileEntry *entry)
{
    struct folder *folder = &place->folders[place->depth - 1];

    folder->modified_ns = entry->modified_ns;
    if (entry->optional_mode_case == FILE_ENTRY__OPTIONAL_MODE_MODE) {
        folder->mode = (int)(entry->mode & ACCESSPERMS);
        (void)fchmod(folder->fd, (mode_t)folder->mode | S_IRWXU);
    }
}
