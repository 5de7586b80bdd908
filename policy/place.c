#include "policy/place.h"

#include "base/buffer.h"
#include "base/yaml_tree.h"

static const struct yaml_node *
node_under(const struct yaml_node *parent, const struct place *place)
{
    if (parent == NULL || place->key != NULL)
        return yaml_get(parent, place->key);

    const struct yaml_node *item = parent->first;
    for (size_t i = 0; item != NULL && i < place->index; i++)
        item = item->next;
    return item;
}

/* Writes the path, and the line of as much of it as the file has. Returns the node, or NULL. */
static const struct yaml_node *
locate(const struct place *place, struct buffer *path, size_t *line)
{
    const struct yaml_node *node = place->review->document;

    if (place->parent != NULL) {
        node = node_under(locate(place->parent, path, line), place);
        if (place->key != NULL)
            buffer_printf(path, "%s%s", path->size > 0 ? "." : "", place->key);
        else
            buffer_printf(path, "[%zu]", place->index);
    }

    if (node != NULL)
        *line = node->key != NULL ? node->key_line : node->line;
    return node;
}

PRINTF(3, 0)
static void
describe(const struct place *place, struct error *error, const char *format, va_list arguments)
{
    cleanup_free char *message = xvasprintf(format, arguments);
    cleanup_buffer struct buffer path = { 0 };
    size_t line = 0;

    locate(place, &path, &line);
    error_invalid(error, path.size > 0 ? buffer_text(&path) : "policy", "%s", message);
    if (place->review->document != NULL)
        error_wrap(error, "%s:%zu", place->review->document->file, line);
}

int
place_refuse(const struct place *place, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    describe(place, place->review->error, format, arguments);
    va_end(arguments);
    return -1;
}

void
place_warn(const struct place *place, const char *format, ...)
{
    const struct review *review = place->review;
    struct error warning;
    va_list arguments;

    if (review->warnings == NULL || review->warnings->count > PLACE_MAX_WARNINGS)
        return;
    if (review->warnings->count == PLACE_MAX_WARNINGS) {
        strings_add(review->warnings, review->arena, "further warnings are left out");
        return;
    }

    va_start(arguments, format);
    describe(place, &warning, format, arguments);
    va_end(arguments);
    strings_add(review->warnings, review->arena, arena_strdup(review->arena, warning.message));
}
