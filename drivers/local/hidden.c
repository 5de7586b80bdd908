#include "drivers/local/hidden.h"

#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "drivers/local/layout.h"

static const char *const system_folders[] = { LOCAL_SYSTEM_FOLDERS };

static bool
is_visible(const char *path)
{
    for (size_t i = 0; i < COUNT(system_folders); i++) {
        if (path_is_within(path, system_folders[i]))
            return true;
    }
    return false;
}

/* /opt/app and /usr/local/etc can be done without; /opt, /usr/lib and /usr/local cannot. */
static bool
is_dispensable(const char *folder)
{
    int depth = 0;

    for (const char *slash = folder; (slash = strchr(slash, '/')) != NULL; slash++)
        depth++;
    return is_visible(folder) && depth >= (text_after(folder, "/usr/") != NULL ? 3 : 2);
}

static const char *
cover_for(struct arena *arena, const char *path)
{
    char *ancestor = arena_strdup(arena, path);
    char *real = arena_alloc(arena, PATH_MAX, 1);
    struct stat status;

    if (realpath(path, real) != NULL) {
        if (!is_visible(real))
            return NULL;
        if (stat(real, &status) == 0 && S_ISDIR(status.st_mode))
            return real;

        const char *parent = dirname(arena_strdup(arena, real));
        return is_dispensable(parent) ? parent : real;
    }

    do {
        ancestor = dirname(ancestor);
        if (strlen(ancestor) == 1)
            return NULL;
    } while (realpath(ancestor, real) == NULL);
    return is_dispensable(real) ? real : NULL;
}

struct strings
hidden_paths(struct arena *arena, const struct strings *private_paths, const char *home)
{
    struct strings hidden = { 0 };
    char real[PATH_MAX];

    for (size_t i = 0; i < private_paths->count; i++) {
        const char *cover = cover_for(arena, private_paths->items[i]);

        if (cover != NULL)
            strings_add(&hidden, arena, cover);
    }

    /* A system account's home is often /usr/sbin or the like. */
    if (home != NULL && realpath(home, real) != NULL && is_dispensable(real))
        strings_add(&hidden, arena, arena_strdup(arena, real));
    return hidden;
}
