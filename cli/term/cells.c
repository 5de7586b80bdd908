#include "cli/term/cells.h"

#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <wchar.h>

#include "base/buffer.h"
#include "base/text.h"

#define LONGEST_CHARACTER 4

void
cells_use_utf8(void)
{
    if (setlocale(LC_CTYPE, "") == NULL || !text_equal(nl_langinfo(CODESET), "UTF-8"))
        (void)setlocale(LC_CTYPE, "C.UTF-8");
}

/* Returns the length of the first character, which is at least 1. */
static size_t
decode(const char *text, wchar_t *character)
{
    int size = mbtowc(character, text, strnlen(text, LONGEST_CHARACTER));

    if (size > 0)
        return (size_t)size;
    *character = (unsigned char)*text;
    return 1;
}

char *
cells_visible(struct arena *arena, const char *text)
{
    cleanup_arena struct arena scratch = { 0 };
    cleanup_buffer struct buffer visible = { 0 };

    for (text = text_escaped(&scratch, text); *text != '\0';) {
        wchar_t character;
        size_t size = decode(text, &character);

        if (wcwidth(character) > 0)
            buffer_append(&visible, text, size);
        else
            buffer_printf(&visible, "<U+%04X>", (unsigned)character);
        text += size;
    }
    return arena_strdup(arena, buffer_text(&visible));
}

size_t
cells_fit(const char *text, int room, int *width)
{
    size_t used = 0;

    for (*width = 0; text[used] != '\0';) {
        wchar_t character;
        size_t size = decode(text + used, &character);
        int cells = wcwidth(character) == 2 ? 2 : 1;

        if (cells > room - *width)
            break;
        *width += cells;
        used += size;
    }
    return used;
}

int
cells_width(const char *text)
{
    int width;

    cells_fit(text, INT_MAX, &width);
    return width;
}

size_t
cells_wrap(const char *text, int room)
{
    int width;
    size_t size = cells_fit(text, room, &width);

    if (text[size] == '\0')
        return size;

    size = cells_fit(text, room - 1, &width);
    const char *space = memrchr(text, ' ', size);
    size_t words = space == NULL ? 0 : (size_t)(space - text) + 1;

    return words > size * 2 / 3 ? words : size;
}
