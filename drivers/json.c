#include "drivers/json.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"

json_t *
json_parse(struct slice text, const char *name, struct error *error)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    json_error_t fault;

    if (text.size < mark || memcmp(text.data, BYTE_ORDER_MARK, mark) != 0)
        mark = 0;

    const char *start = text.size > 0 ? (const char *)text.data + mark : "";
    json_t *document = json_loadb(start, text.size - mark, 0, &fault);
    if (document != NULL)
        return document;

    /* Jansson quotes the text near the fault, which may be a password. */
    char *quotation = strstr(fault.text, " near ");
    if (quotation != NULL)
        *quotation = '\0';
    error_set(error, ERROR_FAILED_PRECONDITION, "%s:%d: not valid JSON: %s", name, fault.line,
              fault.text);
    return NULL;
}

json_t *
json_read_settings(const char *path, struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };

    if (file_read(AT_FDCWD, path, JSON_MAX_FILE_SIZE, &text, error) < 0)
        return error->number == ENOENT || error->number == ENOTDIR ? json_object() : NULL;
    if (strspn(buffer_text(&text), " \t\r\n" BYTE_ORDER_MARK) == text.size)
        return json_object();
    return json_parse((struct slice){ text.data, text.size }, path, error);
}

json_t *
json_at(const json_t *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')) != NULL; path = dot + 1)
        object = json_object_getn(object, path, (size_t)(dot - path));
    return json_object_get(object, path);
}

const char *
json_text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(json_at(object, path));

    return text != NULL ? text : "";
}

struct strings
json_strings_at(struct arena *arena, const json_t *object, const char *path)
{
    const json_t *array = json_at(object, path), *item;
    struct strings strings = { 0 };
    size_t i;

    json_array_foreach(array, i, item) {
        if (json_is_string(item))
            strings_add(&strings, arena, arena_strdup(arena, json_string_value(item)));
    }
    return strings;
}

void
json_add_pairs(json_t *object, const struct strings *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i];
        size_t length = strcspn(pair, "=");

        json_object_setn_new(object, pair, length, json_string(pair + length + 1));
    }
}
