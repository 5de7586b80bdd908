#include "supervisor/folders.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

/* All that is in these is the system's, and so is every folder above them. */
static const char *const system_trees[] = {
    "/bin",           "/boot",
    "/dev",           "/etc",
    "/lib",           "/lib32",
    "/lib64",         "/proc",
    "/root",          "/run",
    "/sbin",          "/sys",
    "/usr/bin",       "/usr/include",
    "/usr/lib",       "/usr/lib32",
    "/usr/lib64",     "/usr/libexec",
    "/usr/local/bin", "/usr/local/etc",
    "/usr/local/lib", "/usr/local/sbin",
    "/usr/sbin",
};

/* These are the system's, but applications have folders in them, such as /usr/src/app. */
static const char *const system_folders[] = {
    "/home", "/opt", "/usr/local/share", "/usr/share", "/var", "/var/lib",
};

bool
path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    while (length > 0 && folder[length - 1] == '/')
        length--;
    return folder[0] == '/' && strncmp(path, folder, length) == 0 &&
           (path[length] == '\0' || path[length] == '/');
}

bool
path_is_within_any(const char *path, const struct strings *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        if (path_is_within(path, folders->items[i]))
            return true;
    }
    return false;
}

static bool
overlaps(const char *one, const char *other)
{
    return path_is_within(one, other) || path_is_within(other, one);
}

bool
path_is_system(const char *path)
{
    for (size_t i = 0; i < COUNT(system_trees); i++) {
        if (overlaps(path, system_trees[i]))
            return true;
    }
    for (size_t i = 0; i < COUNT(system_folders); i++) {
        if (text_equal(path, system_folders[i]))
            return true;
    }
    return false;
}

/* Links are resolved before judging: the image made them, or a command before the last stop. */
static const char *
claim(const char *path, const char *link_folder, const struct account *account, struct arena *arena,
      struct error *error)
{
    struct stat status;

    if (access(path, F_OK) < 0 && file_make_folders(AT_FDCWD, path, 0755, error) < 0)
        return NULL;

    cleanup_free char *real = realpath(path, NULL);
    if (real == NULL || stat(real, &status) < 0 || !S_ISDIR(status.st_mode) ||
        path_is_system(real) || (link_folder != NULL && overlaps(real, link_folder)) ||
        !text_is_utf8(real, strlen(real))) {
        error_set(error, ERROR_FAILED_PRECONDITION,
                  "the image's %s is not a folder that commands may work in", path);
        return NULL;
    }

    bool is_shared = (status.st_mode & S_IWOTH) != 0;
    if (getuid() == 0 && status.st_uid != account->uid && !is_shared &&
        chown(real, account->uid, account->gid) < 0 && errno != EROFS) {
        error_errno(error, "cannot give %s to the sandbox's user", real);
        return NULL;
    }
    return arena_strdup(arena, real);
}

const char *
folders_prepare(const char *image_workdir, const char *link_folder, const struct account *account,
                struct arena *arena, struct error *error)
{
    const char *usual = claim(DEFAULT_WORKDIR, link_folder, account, arena, error);
    const char *chosen = NULL;
    struct error ignored;

    if (mkdir("/tmp", 0) == 0)
        chmod("/tmp", 01777);

    if (image_workdir[0] == '/' && !path_is_system(image_workdir))
        chosen = claim(image_workdir, link_folder, account, arena, &ignored);
    return chosen != NULL ? chosen : usual;
}
