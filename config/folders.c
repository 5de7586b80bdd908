#include "config/folders.h"

#include <pwd.h>
#include <stdbool.h>

static bool
is_absolute(const char *path)
{
    return path != NULL && path[0] == '/';
}

static const char *
home_folder(struct arena *arena)
{
    const char *home = getenv("HOME");
    struct passwd entry, *found = NULL;
    char scratch[16 * KIB];

    if (is_absolute(home))
        return home;

    (void)getpwuid_r(geteuid(), &entry, scratch, sizeof(scratch), &found);
    return found != NULL && is_absolute(found->pw_dir) ? arena_strdup(arena, found->pw_dir) : NULL;
}

static char *
find_folder(struct arena *arena, const char *variable, const char *in_home, const char *ours,
            struct error *error)
{
    const char *base = getenv(variable);

    if (is_absolute(base))
        return arena_printf(arena, "%s/%s", base, ours);

    const char *home = home_folder(arena);
    if (home == NULL) {
        error_set(error, ERROR_FAILED_PRECONDITION,
                  "user %u has no home folder; set HOME or %s to an absolute path", geteuid(),
                  variable);
        return NULL;
    }
    return arena_printf(arena, "%s/%s/%s", home, in_home, ours);
}

char *
folders_config(struct arena *arena, struct error *error)
{
    return find_folder(arena, "XDG_CONFIG_HOME", ".config", "openshell", error);
}

char *
folders_state(struct arena *arena, struct error *error)
{
    return find_folder(arena, "XDG_STATE_HOME", ".local/state", "openshell/nacre", error);
}
