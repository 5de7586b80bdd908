#include "supervisor/environment.h"

#include "base/table.h"
#include "base/text.h"

const char *
environment_get(const struct strings *environment, const char *name)
{
    for (size_t i = environment->count; i-- > 0;) {
        const char *rest = text_after(environment->items[i], name);

        if (rest != NULL && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

void
environment_add(struct strings *environment, struct arena *arena, const char *name,
                const char *value)
{
    strings_add(environment, arena, arena_printf(arena, "%s=%s", name, value));
}

struct strings
environment_merge(struct arena *arena, const struct strings *base, const char *const *over,
                  size_t n_over)
{
    size_t total = base->count + n_over;
    struct strings merged = { arena_alloc(arena, total + 1, sizeof(char *)), 0, total + 1 };
    struct table places = { 0 };

    for (size_t i = 0; i < total; i++) {
        const char *variable = i < base->count ? base->items[i] : over[i - base->count];
        size_t length = strcspn(variable, "=");

        if (length == 0 || variable[length] != '=')
            continue;

        const char *name = arena_copy(arena, variable, length);
        const char **place = table_get(&places, name);
        if (place == NULL) {
            place = &merged.items[merged.count++];
            table_put(&places, name, place);
        }
        *place = variable;
    }

    table_free(&places, NULL);
    return merged;
}

const char *
environment_join_paths(struct arena *arena, const char *image, const char *login)
{
    struct strings image_folders = text_split(arena, image, ':');
    struct strings login_folders = text_split(arena, login, ':');
    struct strings joined = { 0 };
    struct table in_image = { 0 };
    bool placed = text_empty(image);

    for (size_t i = 0; i < image_folders.count; i++)
        table_put(&in_image, image_folders.items[i], &in_image);

    for (size_t i = 0; i < login_folders.count; i++) {
        if (table_get(&in_image, login_folders.items[i]) == NULL) {
            strings_add(&joined, arena, login_folders.items[i]);
        } else if (!placed) {
            strings_add(&joined, arena, image);
            placed = true;
        }
    }
    if (!placed)
        strings_add(&joined, arena, image);

    table_free(&in_image, NULL);
    return text_join(arena, joined.items, joined.count, ":");
}
