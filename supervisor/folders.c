#include "supervisor/folders.h"

#include <libgen.h>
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
path_is_system(const char *path)
{
    for (size_t i = 0; i < COUNT(system_trees); i++) {
        if (path_overlaps(path, system_trees[i]))
            return true;
    }
    for (size_t i = 0; i < COUNT(system_folders); i++) {
        if (text_equal(path, system_folders[i]))
            return true;
    }
    return false;
}

/* Root must make nothing among the host's files, and a link could be made to lead there. */
static bool
stays_out_of(const char *path, const struct strings *shared, struct arena *arena)
{
    const char *tidy = path_tidy(arena, path);
    struct stat status;

    if (tidy == NULL || path_is_within_any(tidy, shared))
        return false;

    for (char *step = arena_strdup(arena, tidy); strlen(step) > 1; step = dirname(step)) {
        if (lstat(step, &status) == 0 && S_ISLNK(status.st_mode))
            return false;
    }
    return true;
}

/* Links are resolved before judging: the image made them, or a command before the last stop. */
static const char *
claim(const char *path, const char *link_folder, const struct strings *shared,
      const struct account *account, struct arena *arena, struct error *error)
{
    struct stat status;

    if (access(path, F_OK) < 0 && (shared->count == 0 || stays_out_of(path, shared, arena)) &&
        file_make_folders(AT_FDCWD, path, 0755, error) < 0)
        return NULL;

    cleanup_free char *real = realpath(path, NULL);
    if (real == NULL || stat(real, &status) < 0 || !S_ISDIR(status.st_mode) ||
        path_is_system(real) || (link_folder != NULL && path_overlaps(real, link_folder)) ||
        !text_is_utf8(real, strlen(real))) {
        error_set(error, ERROR_FAILED_PRECONDITION,
                  "the image's %s is not a folder that commands may work in", path);
        return NULL;
    }

    bool is_shared = (status.st_mode & S_IWOTH) != 0 || path_is_within_any(real, shared);
    if (getuid() == 0 && status.st_uid != account->uid && !is_shared &&
        chown(real, account->uid, account->gid) < 0 && errno != EROFS) {
        error_errno(error, "cannot give %s to the sandbox's user", real);
        return NULL;
    }
    return arena_strdup(arena, real);
}

int
folders_confirm(const Link__SharedFolder *folder, struct error *error)
{
    struct stat status;

    if (!folder->confirm || (lstat(folder->path, &status) == 0 && status.st_dev == folder->device &&
                             status.st_ino == folder->inode))
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s is not the folder that was to be shared: that was moved or replaced, or "
                     "the engine does not see the gateway's files",
                     folder->path);
}

const char *
folders_prepare(const char *image_workdir, const char *link_folder, const struct strings *shared,
                const struct account *account, struct arena *arena, struct error *error)
{
    const char *usual = claim(DEFAULT_WORKDIR, link_folder, shared, account, arena, error);
    const char *chosen = NULL;
    struct error ignored;

    if (mkdir("/tmp", 0) == 0)
        chmod("/tmp", 01777);

    if (image_workdir[0] == '/' && !path_is_system(image_workdir))
        chosen = claim(image_workdir, link_folder, shared, account, arena, &ignored);
    return chosen != NULL ? chosen : usual;
}
