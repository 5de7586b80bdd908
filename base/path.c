#include "base/path.h"

#include "base/text.h"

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

bool
path_overlaps(const char *one, const char *other)
{
    return path_is_within(one, other) || path_is_within(other, one);
}

const char *
path_tidy(struct arena *arena, const char *path)
{
    char *rest = arena_strdup(arena, path);
    struct strings names = { 0 };

    if (*path != '/')
        return NULL;

    for (const char *name; (name = strsep(&rest, "/")) != NULL;) {
        if (text_equal(name, ".."))
            return NULL;
        if (!text_empty(name) && !text_equal(name, "."))
            strings_add(&names, arena, name);
    }
    return arena_printf(arena, "/%s", text_join(arena, names.items, names.count, "/"));
}
