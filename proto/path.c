#include "proto/path.h"

#include <stdio.h>

#include "base/buffer.h"
#include "proto/field.h"

/* A longer path would crowd the reason out of the message. */
#define MAX_LENGTH 256

static void
spell(const struct path *path, struct buffer *text)
{
    if (path->parent != NULL) {
        spell(path->parent, text);
        buffer_append_text(text, ".");
    }

    buffer_append_text(text, path->field->name);
    if (field_is_repeated(path->field))
        buffer_printf(text, "[%zu]", path->index);
}

int
path_blame(const struct path *path, struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };

    if (path == NULL)
        return -1;

    spell(path, &text);
    snprintf(error->field, sizeof(error->field), "%s", buffer_text(&text));
    return error_wrap(error, "%.*s%s", MAX_LENGTH, buffer_text(&text),
                      text.size > MAX_LENGTH ? "..." : "");
}
