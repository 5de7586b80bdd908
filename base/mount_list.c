#include "base/mount_list.h"

#include "base/path.h"
#include "base/text.h"

/* The supervisor trusts what is in these, or mounts its own there. */
static const char *const system_trees[] = {
    "/bin",       "/boot",        "/dev",           "/etc",           "/lib",
    "/lib32",     "/lib64",       "/libx32",        "/nacre",         "/proc",
    "/run",       "/sbin",        "/sys",           "/usr/bin",       "/usr/lib",
    "/usr/lib64", "/usr/libexec", "/usr/local/bin", "/usr/local/lib", "/usr/local/sbin",
    "/usr/sbin",
};

const char *
mount_list_separator(const char *text)
{
    const char *last = NULL;

    for (const char *next = text; (next = strstr(next, ":/")) != NULL; next++)
        last = next;
    return last;
}

static int
check_destination(const struct mount_list *earlier, const char *destination, struct error *error)
{
    for (size_t i = 0; i < COUNT(system_trees); i++) {
        if (path_overlaps(destination, system_trees[i]))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "%s is the sandbox's own; use a folder such as /sandbox or /data",
                             system_trees[i]);
    }

    for (size_t i = 0; i < earlier->count; i++) {
        if (path_overlaps(destination, earlier->items[i].destination))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "it overlaps %s, where another folder is shared",
                             earlier->items[i].destination);
    }
    return 0;
}

static int
add_mount(struct mount_list *mounts, struct arena *arena, const char *line, struct error *error)
{
    const char *separator = mount_list_separator(line);

    if (separator == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "write HOST:DEST or HOST:DEST:ro, where DEST starts with a slash");

    char *destination = arena_strdup(arena, separator + 1);
    char *mode = strrchr(destination, ':');
    if (mode != NULL)
        *mode++ = '\0';
    if (mode != NULL && !text_equal(mode, "ro") && !text_equal(mode, "rw"))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%.64s\" is not one of: ro, rw", mode);

    const struct mount mount = {
        .host = path_tidy(arena, arena_copy(arena, line, (size_t)(separator - line))),
        .destination = path_tidy(arena, destination),
        .read_only = mode != NULL && text_equal(mode, "ro"),
    };
    if (mount.host == NULL || mount.destination == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "both paths must be absolute, and without \"..\"");
    if (MAX(strlen(mount.host), strlen(mount.destination)) > MOUNT_LIST_MAX_PATH)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a path is over the limit of %d bytes",
                         MOUNT_LIST_MAX_PATH);
    if (check_destination(mounts, mount.destination, error) < 0)
        return -1;

    mounts->items[mounts->count++] = mount;
    return 0;
}

int
mount_list_parse(struct mount_list *mounts, struct arena *arena, const char *lines,
                 struct error *error)
{
    struct strings each = text_split(arena, lines, '\n');
    struct mount_list read = {
        .items = arena_alloc(arena, MIN(each.count, MOUNT_LIST_MAX), sizeof(struct mount)),
    };

    for (size_t i = 0; i < each.count; i++) {
        if (text_empty(each.items[i]))
            continue;
        if (read.count == MOUNT_LIST_MAX)
            return error_set(error, ERROR_INVALID_ARGUMENT, "over the limit of %d shared folders",
                             MOUNT_LIST_MAX);
        if (add_mount(&read, arena, each.items[i], error) < 0)
            return error_wrap(error, "cannot share \"%.300s\"", each.items[i]);
    }

    *mounts = read;
    return 0;
}
