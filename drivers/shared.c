#include "drivers/shared.h"

#include <libgen.h>
#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* Where engines and gateways keep sockets, keys and containers, used by this one or not. */
static const struct {
    const char *variable; /* that the path starts with; or NULL */
    const char *path;
} guarded_places[] = {
    { NULL, "/dev/null" },
    { NULL, "/proc" },
    { NULL, "/run/containerd" },
    { NULL, "/run/crio" },
    { NULL, "/run/docker" },
    { NULL, "/run/podman" },
    { NULL, "/run/user" },
    { NULL, "/sys" },
    { NULL, "/var/lib/containerd" },
    { NULL, "/var/lib/containers" },
    { NULL, "/var/lib/docker" },
    { NULL, "/var/run/docker.sock" },
    { NULL, DRIVER_OUTSIDE_PREFIX },
    { "CONTAINER_HOST", "" },
    { "DOCKER_CERT_PATH", "" },
    { "DOCKER_CONFIG", "" },
    { "DOCKER_HOST", "" },
    { "HOME", "/.config/openshell" },
    { "HOME", "/.docker" },
    { "HOME", "/.kube" },
    { "HOME", "/.local/share/containers" },
    { "HOME", "/.local/share/docker" },
    { "HOME", "/.local/state/openshell" },
    { "XDG_RUNTIME_DIR", "/docker.sock" },
    { "XDG_RUNTIME_DIR", "/podman" },
};

/* What gives away the folder of an engine or a user that this gateway knows nothing of. */
static const char *const telltales[] = {
    "containerd.sock",
    "docker.sock",
    "podman.sock",
    "podman/podman.sock",
    ".config/openshell/gateways",
    ".local/state/openshell/nacre",
};

int
shared_examine(const char *host, struct stat *status, struct error *error)
{
    cleanup_fd int folder = file_open_real_folder(host);

    if (folder >= 0 && fstat(folder, status) == 0)
        return 0;

    /* Where the link leads may be none of the caller's business. */
    if (errno == ELOOP)
        error_set(error, ERROR_NONE, "its path has a symbolic link in it; give the real path");
    else
        error_errno(error, "it must be a folder on the gateway's host");
    error->code = ERROR_FAILED_PRECONDITION;
    return error_wrap(error, "cannot share %s", host);
}

/* By identity, since a bind mount gives a folder a second real path. */
static bool
leads_through(const char *path, const struct stat *folder)
{
    cleanup_free char *copy = xstrdup(path);
    struct stat status;

    for (char *step = copy;; step = dirname(step)) {
        if (stat(step, &status) == 0 && status.st_dev == folder->st_dev &&
            status.st_ino == folder->st_ino)
            return true;
        if (strlen(step) <= 1)
            return false;
    }
}

/* The path need not exist yet, and a link on it may lead into the folder. */
static bool
holds(const struct stat *folder, const char *path)
{
    cleanup_free char *copy = xstrdup(path);
    char real[PATH_MAX];
    char *existing = copy;

    while (realpath(existing, real) == NULL) {
        if (strlen(existing) <= 1)
            return true;
        existing = dirname(existing);
    }
    return leads_through(path, folder) || leads_through(real, folder);
}

/* Unlike the other variables, this one is a list. */
static void
add_kubeconfigs(struct strings *paths, struct arena *arena)
{
    const char *list = getenv("KUBECONFIG");
    struct strings files = text_split(arena, list != NULL ? list : "", ':');

    for (size_t i = 0; i < files.count; i++) {
        if (files.items[i][0] == '/')
            strings_add(paths, arena, files.items[i]);
    }
}

static struct strings
guarded_paths(const struct driver_settings *settings, struct arena *arena)
{
    struct strings paths = { 0 };

    for (size_t i = 0; i < settings->private_paths.count; i++)
        strings_add(&paths, arena, settings->private_paths.items[i]);

    for (size_t i = 0; i < COUNT(guarded_places); i++) {
        const char *variable = guarded_places[i].variable;
        const char *start = variable == NULL ? "" : getenv(variable);

        if (start != NULL && text_after(start, "unix://") != NULL)
            start = text_after(start, "unix://");
        if (variable == NULL || (start != NULL && *start == '/'))
            strings_add(&paths, arena, arena_printf(arena, "%s%s", start, guarded_places[i].path));
    }
    add_kubeconfigs(&paths, arena);
    return paths;
}

static int
refuse(const char *host, const char *relation, const char *path, struct error *error)
{
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "cannot share %s: it %s %s, which no sandbox may reach", host, relation, path);
}

static int
check_folder(const char *host, const struct strings *guarded, struct arena *arena,
             struct error *error)
{
    const char *after_prefix = text_after(host, DRIVER_OUTSIDE_PREFIX);
    struct stat folder, other;

    if (shared_examine(host, &folder, error) < 0)
        return -1;
    if (after_prefix != NULL &&
        driver_is_id(arena_copy(arena, after_prefix, strcspn(after_prefix, "/"))))
        return refuse(host, "is part of", "a container's link", error);

    for (size_t i = 0; i < guarded->count; i++) {
        if (stat(guarded->items[i], &other) == 0 && leads_through(host, &other))
            return refuse(host, "is within", guarded->items[i], error);
        if (holds(&folder, guarded->items[i]))
            return refuse(host, "holds", guarded->items[i], error);
    }

    for (size_t i = 0; i < COUNT(telltales); i++) {
        if (lstat(arena_printf(arena, "%s/%s", host, telltales[i]), &other) == 0)
            return refuse(host, "holds", telltales[i], error);
    }
    return 0;
}

int
shared_check(const struct driver_settings *settings, const struct mount_list *mounts,
             struct error *error)
{
    cleanup_arena struct arena arena = { 0 };

    if (mounts->count == 0)
        return 0;

    struct strings guarded = guarded_paths(settings, &arena);
    for (size_t i = 0; i < mounts->count; i++) {
        if (check_folder(mounts->items[i].host, &guarded, &arena, error) < 0)
            return -1;
    }
    return 0;
}
