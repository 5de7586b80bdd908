#include "drivers/image/names.h"

#include "base/file.h"
#include "base/text.h"
#include "drivers/image/reference.h"

#define SHORT_ID_DIGITS 12

int
names_open(struct names *names, const char *path, struct error *error)
{
    const char *name;
    json_t *id;

    *names = (struct names){ xstrdup(path), json_read_settings(path, error) };
    if (names->ids == NULL && error->code != ERROR_FAILED_PRECONDITION)
        return -1;

    bool sound = json_is_object(names->ids);
    json_object_foreach(names->ids, name, id)
        sound = sound && json_is_string(id) && reference_is_digest(json_string_value(id));
    if (!sound)
        return error_set(error, ERROR_DATA_LOSS, "%s is damaged: remove it, and pull images anew",
                         path);
    return 0;
}

void
names_close(struct names *names)
{
    free(names->path);
    json_decref(names->ids);
}

const char *
names_normal(struct arena *arena, const char *name, struct error *error)
{
    struct reference reference;

    if (reference_is_digest(name))
        return name;
    if (reference_parse(&reference, arena, name, error) < 0)
        return NULL;
    if (reference.digest == NULL)
        return reference.full;
    return arena_printf(arena, "%s/%s@%s", reference.registry, reference.repository,
                        reference.digest);
}

/* The name that the text is a form of, or NULL. */
static const char *
find_name(const struct names *names, struct arena *arena, const char *text)
{
    struct error ignored;
    const char *name = reference_is_digest(text) ? NULL : names_normal(arena, text, &ignored);

    return name != NULL && json_object_get(names->ids, name) != NULL ? name : NULL;
}

const char *
names_find(const struct names *names, struct arena *arena, const char *text)
{
    const char *name = find_name(names, arena, text);
    const char *digits = text_after(text, NAMES_ID_PREFIX);
    json_t *id;

    if (name != NULL)
        return arena_strdup(arena, json_string_value(json_object_get(names->ids, name)));

    digits = digits != NULL ? digits : text;
    if (strlen(digits) < SHORT_ID_DIGITS)
        return NULL;

    json_object_foreach(names->ids, name, id) {
        if (text_after(json_string_value(id) + strlen(NAMES_ID_PREFIX), digits) != NULL)
            return arena_strdup(arena, json_string_value(id));
    }
    return NULL;
}

size_t
names_count(const struct names *names, const char *id)
{
    size_t count = 0;
    const char *name;
    json_t *named;

    json_object_foreach(names->ids, name, named)
        count += text_equal(json_string_value(named), id);
    return count;
}

bool
names_is_last(const struct names *names, const char *text)
{
    cleanup_arena struct arena arena = { 0 };

    return find_name(names, &arena, text) == NULL ||
           names_count(names, names_find(names, &arena, text)) == 1;
}

static int
replace(struct names *names, json_t *ids, struct error *error)
{
    if (json_equal(ids, names->ids))
        return 0;
    if (json_object_size(ids) > NAMES_MAX)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the cache is at its limit of %d names: remove some", NAMES_MAX);

    cleanup_free char *text = must_allocate(json_dumps(ids, JSON_COMPACT | JSON_SORT_KEYS));
    if (file_replace(names->path, text, strlen(text), 0600, error) < 0)
        return -1;

    json_decref(names->ids);
    names->ids = json_incref(ids);
    return 0;
}

int
names_give(struct names *names, const char *id, const struct strings *given, struct arena *arena,
           struct strings *displaced, struct error *error)
{
    json_auto_t *changed = json_copy(names->ids);

    /* An id is listed as a name only while the image has no other. */
    json_object_del(changed, id);
    for (size_t i = 0; i < given->count; i++) {
        const char *old = json_string_value(json_object_get(changed, given->items[i]));

        if (old != NULL)
            strings_add(displaced, arena, arena_strdup(arena, old));
        json_object_set_new(changed, given->items[i], json_string(id));
    }
    return replace(names, changed, error);
}

int
names_remove(struct names *names, const char *text, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *doomed = find_name(names, &arena, text), *name;
    const char *id = names_find(names, &arena, text);
    json_auto_t *kept = json_object();
    json_t *named;

    json_object_foreach(names->ids, name, named) {
        if (doomed != NULL ? !text_equal(name, doomed) : !text_equal(json_string_value(named), id))
            json_object_set(kept, name, named);
    }
    return replace(names, kept, error);
}

int
names_adopt(struct names *names, const struct names *other, struct error *error)
{
    json_auto_t *changed = json_copy(names->ids);

    json_object_update_missing(changed, other->ids);
    return replace(names, changed, error);
}
