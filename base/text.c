#include "base/text.h"

#include <ctype.h>
#include <stdint.h>

#include "base/buffer.h"

#define NEAREST_MAX_WORD 64

const char *
text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *
text_unmarked(const char *text)
{
    const char *rest = text_after(text, BYTE_ORDER_MARK);

    return rest != NULL ? rest : text;
}

bool
text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), wanted = strlen(suffix);

    return length >= wanted && text_equal(text + length - wanted, suffix);
}

struct strings
text_split(struct arena *arena, const char *text, char separator)
{
    struct strings pieces = { 0 };

    for (bool more = *text != '\0'; more;) {
        const char *start = text, *end = strchrnul(text, separator);

        more = *end != '\0';
        text = end + 1;
        while (start < end && isspace((unsigned char)*start))
            start++;
        while (start < end && isspace((unsigned char)end[-1]))
            end--;
        strings_add(&pieces, arena, arena_copy(arena, start, (size_t)(end - start)));
    }
    return pieces;
}

char *
text_join(struct arena *arena, const char *const *items, size_t count, const char *separator)
{
    cleanup_buffer struct buffer joined = { 0 };

    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&joined, i == 0 ? "" : separator);
        buffer_append_text(&joined, items[i]);
    }
    return arena_copy(arena, joined.data, joined.size);
}

/* Returns the length of the character that starts at `bytes`, or 0 if none does. */
static size_t
decode_character(const uint8_t *bytes, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }

    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;

    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;

    *character = value;
    return length;
}

bool
text_is_utf8(const void *data, size_t size)
{
    uint32_t character;

    for (size_t at = 0, length; at < size; at += length) {
        length = decode_character((const uint8_t *)data + at, size - at, &character);
        if (length == 0)
            return false;
    }
    return true;
}

static bool
is_inert(uint32_t character)
{
    bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool layout = (character >= 0x2028 && character <= 0x202e) ||
                  (character >= 0x2066 && character <= 0x2069);

    return !control && !layout;
}

size_t
text_escape(char *escaped, size_t size, const char *text)
{
    size_t used = 0;

    while (*text != '\0') {
        uint32_t character;
        size_t length = decode_character((const uint8_t *)text, strnlen(text, 4), &character);
        bool plain = length > 0 && is_inert(character);

        if (used + (plain ? length : 4) >= size)
            break;
        if (plain) {
            memcpy(escaped + used, text, length);
            used += length;
            text += length;
        } else {
            escaped[used++] = '\\';
            escaped[used++] = 'x';
            text_hex(escaped + used, text++, 1);
            used += 2;
        }
    }
    escaped[used] = '\0';
    return used;
}

char *
text_escaped(struct arena *arena, const char *text)
{
    size_t size = 4 * strlen(text) + 1;
    cleanup_free char *escaped = xmalloc(size);

    return arena_copy(arena, escaped, text_escape(escaped, size, text));
}

/* Levenshtein's distance, one row at a time. `word` is at most NEAREST_MAX_WORD long. */
static size_t
edit_distance(const char *word, const char *candidate)
{
    size_t length = strlen(word), row[NEAREST_MAX_WORD + 1];

    for (size_t i = 0; i <= length; i++)
        row[i] = i;

    for (; *candidate != '\0'; candidate++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            bool same = tolower((unsigned char)word[i - 1]) == tolower((unsigned char)*candidate);
            size_t replaced = diagonal + !same;

            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *
text_nearest(const char *word, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    size_t best = MAX(2, strlen(word) / 3) + 1;

    if (strlen(word) > NEAREST_MAX_WORD)
        return NULL;

    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(word, candidates[i]);

        if (distance < best) {
            best = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

void
text_hex(char *digits, const void *data, size_t size)
{
    static const char alphabet[] = "0123456789abcdef";
    const uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        *digits++ = alphabet[bytes[i] >> 4];
        *digits++ = alphabet[bytes[i] & 15];
    }
    *digits = '\0';
}

bool
strings_contain(const struct strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++) {
        if (text_equal(strings->items[i], text))
            return true;
    }
    return false;
}
