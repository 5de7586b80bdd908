#include "base/file.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.h"

int
file_read(int directory, const char *path, size_t cap, struct buffer *contents, struct error *error)
{
    cleanup_fd int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    size_t too_many = contents->size + cap + 1;
    ssize_t got = -1;

    while (fd >= 0 && (got = buffer_read(contents, fd, too_many)) > 0)
        continue;

    if (contents->size >= too_many)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED, "%s is over the limit of %zu bytes", path,
                         cap);
    return got < 0 ? error_errno(error, "cannot read %s", path) : 0;
}

char *
file_read_text(int directory, const char *path, size_t cap, struct arena *arena,
               struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };

    if (file_read(directory, path, cap, &text, error) < 0)
        return NULL;
    return arena_strdup(arena, buffer_text(&text));
}

int
file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

        if (written < 0)
            return -1;
        done += (size_t)written;
    }
    return 0;
}

int
file_replace(const char *path, const void *data, size_t size, mode_t mode, struct error *error)
{
    cleanup_free char *draft = xasprintf("%s.XXXXXX", path);
    cleanup_fd int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return error_errno(error, "cannot write %s", path);

    if (fchmod(fd, mode) < 0 || file_write_all(fd, data, size) < 0 || fsync(fd) < 0 ||
        rename(draft, path) < 0) {
        error_errno(error, "cannot write %s", path);
        unlink(draft);
        return -1;
    }

    cleanup_fd int folder = open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fsync(folder) < 0)
        return error_errno(error, "cannot sync the folder of %s", path);
    return 0;
}

int
file_set(int directory, const char *path, const char *text, struct error *error)
{
    cleanup_fd int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
}

static int
make_folder(int directory, const char *path, mode_t mode)
{
    struct stat status;

    if (mkdirat(directory, path, mode) == 0)
        return 0;
    if (errno != EEXIST || fstatat(directory, path, &status, 0) < 0)
        return -1;

    errno = ENOTDIR;
    return S_ISDIR(status.st_mode) ? 0 : -1;
}

int
file_open_real_folder(const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_NO_SYMLINKS,
    };

    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}

int
file_make_folders(int directory, const char *path, mode_t mode, struct error *error)
{
    if (make_folder(directory, path, mode) == 0)
        return 0;

    cleanup_free char *partial = xasprintf("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        if (make_folder(directory, partial, mode) < 0)
            return error_errno(error, "cannot make the folder %s", partial);
    }
    return 0;
}

int
file_list(int directory, const char *path, struct arena *arena, struct strings *names,
          struct error *error)
{
    cleanup_fd int folder = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);

    if (listing == NULL)
        return error_errno(error, "cannot list %s", path);
    take_fd(&folder);

    for (struct dirent *entry; errno = 0, (entry = readdir(listing)) != NULL;)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strings_add(names, arena, arena_strdup(arena, entry->d_name));

    int result = errno == 0 ? 0 : error_errno(error, "cannot list %s", path);
    closedir(listing);
    return result;
}

/* Goes through a descriptor, so that the mode is changed on a folder and never through a link. */
static int
enter_folder(int parent, const char *name)
{
    cleanup_fd int handle = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char path[32];

    if (handle < 0)
        return -1;
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
    (void)chmod(path, S_IRWXU);
    return openat(handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool
remove_entry(int folder, const char *name)
{
    return unlinkat(folder, name, 0) == 0 || errno == ENOENT ||
           (errno == EISDIR && unlinkat(folder, name, AT_REMOVEDIR) == 0);
}

/* Removes what it can in one folder. Folders that are not empty move to `top`, under numbers. */
static int
flatten_folder(int top, const char *name, unsigned long *moved)
{
    cleanup_fd int folder = enter_folder(top, name);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    bool failed = false;

    if (listing == NULL)
        return -1;
    take_fd(&folder);

    for (struct dirent *entry; !failed && (entry = readdir(listing)) != NULL;) {
        char number[48];

        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            remove_entry(dirfd(listing), entry->d_name))
            continue;

        /* Moving a folder rewrites its "..", which takes write permission on it. */
        cleanup_fd int child =
            errno == ENOTEMPTY ? enter_folder(dirfd(listing), entry->d_name) : -1;
        do {
            (void)snprintf(number, sizeof(number), ".removing-%lu", (*moved)++);
            failed = child < 0 || renameat(dirfd(listing), entry->d_name, top, number) < 0;
        } while (failed && child >= 0 && (errno == ENOTEMPTY || errno == ENOTDIR));
    }

    int saved = errno;
    closedir(listing);
    errno = saved;
    return failed ? -1 : 0;
}

/* One pass over `top`. Returns how many entries it met. */
static long
remove_pass(DIR *top, unsigned long *moved)
{
    long met = 0;

    rewinddir(top);
    for (struct dirent *entry; (entry = readdir(top)) != NULL;) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        met++;
        if (remove_entry(dirfd(top), entry->d_name))
            continue;
        if (errno != ENOTEMPTY || flatten_folder(dirfd(top), entry->d_name, moved) < 0 ||
            !remove_entry(dirfd(top), entry->d_name))
            return -1;
    }
    return met;
}

int
file_remove_tree(int directory, const char *path, struct error *error)
{
    if (remove_entry(directory, path))
        return 0;

    cleanup_fd int folder = enter_folder(directory, path);
    DIR *top = folder < 0 ? NULL : fdopendir(folder);
    if (top == NULL)
        return error_errno(error, "cannot remove %s", path);
    take_fd(&folder);

    unsigned long moved = 0;
    long met;
    while ((met = remove_pass(top, &moved)) > 0)
        continue;

    int result = 0;
    if (met < 0 || !remove_entry(directory, path))
        result = error_errno(error, "cannot remove %s", path);
    closedir(top);
    return result;
}

char *
file_beside_program(struct arena *arena, const char *name, struct error *error)
{
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0) {
        error_errno(error, "cannot find this program's own folder");
        return NULL;
    }

    char *path = arena_printf(arena, "%s/%s", dirname(self), name);
    if (access(path, X_OK) < 0) {
        error_errno(error, "%s must be installed beside this program: %s", name, path);
        return NULL;
    }
    return path;
}
