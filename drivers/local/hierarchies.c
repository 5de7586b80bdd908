#include "drivers/local/hierarchies.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_TEXT (64 * MIB)
#define GATEWAY_CGROUP "gateway"

/* The fields of a line of mountinfo before its " - ", and after. */
enum {
    MOUNT_ROOT = 3,
    MOUNT_POINT
};
enum {
    MOUNT_TYPE,
    MOUNT_SOURCE,
    MOUNT_OPTIONS
};

static const struct {
    const char *name;
    enum controller controller;
} known[] = {
    { "cpu", CONTROLLER_CPU },
    { "memory", CONTROLLER_MEMORY },
    { "pids", CONTROLLER_PIDS },
    { "name=systemd", CONTROLLER_TRACKING },
};

static unsigned
controllers_in(struct arena *arena, const char *list, char separator)
{
    struct strings names = text_split(arena, list, separator);
    unsigned controllers = 0;

    for (size_t i = 0; i < names.count; i++)
        for (size_t k = 0; k < COUNT(known); k++)
            if (text_equal(names.items[i], known[k].name))
                controllers |= known[k].controller;
    return controllers;
}

/* A file that cannot be read counts as empty. */
static const char *
contents(struct arena *arena, const char *folder, const char *name)
{
    struct error ignored;
    const char *text = file_read_text(AT_FDCWD, arena_printf(arena, "%s/%s", folder, name),
                                      MAX_TEXT, arena, &ignored);

    return text == NULL ? "" : text;
}

/* mountinfo writes white space and backslashes as \ooo. */
static const char *
unescaped(struct arena *arena, const char *field)
{
    char *path = arena_strdup(arena, field);
    char *end = path;

    for (; *field != '\0'; field++) {
        if (*field == '\\' && strspn(field + 1, "01234567") >= 3) {
            *end++ = (char)((field[1] - '0') << 6 | (field[2] - '0') << 3 | (field[3] - '0'));
            field += 3;
        } else {
            *end++ = *field;
        }
    }
    *end = '\0';
    return path;
}

static bool
is_writable(struct arena *arena, const char *folder)
{
    return access(folder, W_OK) == 0 &&
           access(arena_printf(arena, "%s/cgroup.procs", folder), W_OK) == 0;
}

static const char *
highest_writable(struct arena *arena, const char *mount_point, const char *path)
{
    struct strings steps = text_split(arena, path, '/');
    const char *folder = mount_point;

    for (size_t i = 0; !is_writable(arena, folder); i++) {
        /* A cgroup outside our cgroup namespace is shown with "..". */
        if (i == steps.count || text_equal(steps.items[i], ".."))
            return NULL;
        if (!text_empty(steps.items[i]))
            folder = arena_printf(arena, "%s/%s", folder, steps.items[i]);
    }
    return folder;
}

/* The folder for the hierarchy, if the line mounts a part of it that holds the cgroup `own`. */
static const char *
folder_in_mount(struct arena *arena, const char *line, const struct hierarchy *hierarchy,
                const char *own)
{
    const char *dash = strstr(line, " - cgroup");

    if (dash == NULL)
        return NULL;

    struct strings place = text_split(arena, line, ' ');
    struct strings kind = text_split(arena, dash + strlen(" - "), ' ');
    if (place.count <= MOUNT_POINT || kind.count <= MOUNT_OPTIONS ||
        text_equal(kind.items[MOUNT_TYPE], "cgroup2") != hierarchy->unified ||
        controllers_in(arena, kind.items[MOUNT_OPTIONS], ',') != hierarchy->controllers)
        return NULL;

    const char *root = unescaped(arena, place.items[MOUNT_ROOT]);
    const char *below = text_equal(root, "/") ? own : text_after(own, root);
    if (below == NULL || (*below != '\0' && *below != '/'))
        return NULL;
    return highest_writable(arena, unescaped(arena, place.items[MOUNT_POINT]), below);
}

/* The top of v2 has no cgroup.type, and only it may have both processes and limited children. */
static unsigned
unified_controllers(struct arena *arena, const char *folder)
{
    const char *type = contents(arena, folder, "cgroup.type");

    if (!text_empty(type) && !text_equal(type, "domain\n"))
        return 0;
    if (!text_empty(type) && !text_empty(contents(arena, folder, "cgroup.procs")))
        return CONTROLLER_TRACKING;
    return CONTROLLER_TRACKING |
           controllers_in(arena, contents(arena, folder, "cgroup.controllers"), ' ');
}

/* A line of the membership is NUMBER:CONTROLLERS:PATH, and v2's names no controllers. */
static struct hierarchy
hierarchy_of(struct arena *arena, const struct strings *mounts, const char *line)
{
    struct hierarchy hierarchy = { 0 };
    const char *names = strchr(line, ':');
    const char *own = names == NULL ? NULL : strchr(++names, ':');

    if (own == NULL)
        return hierarchy;

    hierarchy.unified = own == names;
    hierarchy.controllers =
        controllers_in(arena, arena_copy(arena, names, (size_t)(own - names)), ',');
    if (!hierarchy.unified && hierarchy.controllers == 0)
        return hierarchy;

    for (size_t i = 0; hierarchy.folder == NULL && i < mounts->count; i++)
        hierarchy.folder = folder_in_mount(arena, mounts->items[i], &hierarchy, own + 1);
    if (hierarchy.folder != NULL && hierarchy.unified)
        hierarchy.controllers = unified_controllers(arena, hierarchy.folder);
    return hierarchy;
}

struct hierarchies
hierarchies_find(struct arena *arena, const char *mounts, const char *membership)
{
    cleanup_arena struct arena scratch = { 0 };
    struct strings mount_lines = text_split(&scratch, mounts, '\n');
    struct strings lines = text_split(&scratch, membership, '\n');
    struct hierarchies found = { 0 };

    for (size_t i = 0; i < lines.count && found.count < MAX_HIERARCHIES; i++) {
        struct hierarchy hierarchy = hierarchy_of(&scratch, &mount_lines, lines.items[i]);

        if (hierarchy.folder != NULL && hierarchy.controllers != 0) {
            hierarchy.folder = arena_strdup(arena, hierarchy.folder);
            found.items[found.count++] = hierarchy;
        }
    }
    return found;
}

static void
make_way(struct arena *arena, struct hierarchy *hierarchy)
{
    const char *leaf = arena_printf(arena, "%s/" GATEWAY_CGROUP, hierarchy->folder);
    const char *members = contents(arena, hierarchy->folder, "cgroup.procs");
    struct error ignored;

    if (!text_equal(members, arena_printf(arena, "%d\n", getpid())))
        return;

    (void)mkdir(leaf, 0755);
    if (file_set(AT_FDCWD, arena_printf(arena, "%s/cgroup.procs", leaf), "0", &ignored) == 0)
        hierarchy->controllers = unified_controllers(arena, hierarchy->folder);
}

struct hierarchies
hierarchies_of_host(struct arena *arena)
{
    cleanup_arena struct arena scratch = { 0 };
    struct hierarchies found =
        hierarchies_find(arena, contents(&scratch, "/proc/self", "mountinfo"),
                         contents(&scratch, "/proc/self", "cgroup"));

    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].unified && found.items[i].controllers == CONTROLLER_TRACKING)
            make_way(&scratch, &found.items[i]);
    return found;
}

const struct hierarchy *
hierarchies_with(const struct hierarchies *hierarchies, enum controller controller)
{
    for (size_t i = 0; i < hierarchies->count; i++)
        if (hierarchies->items[i].controllers & controller)
            return &hierarchies->items[i];
    return NULL;
}
