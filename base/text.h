/* Comparing, checking and showing text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/arena.h"

static inline bool
text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool
text_empty(const char *text)
{
    return text == NULL || *text == '\0';
}

/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The text without the mark that some editors put at its start. */
const char *text_unmarked(const char *text);

bool text_ends_with(const char *text, const char *suffix);

/* Cuts at each separator and trims white space from the pieces. Empty text has no pieces. */
struct strings text_split(struct arena *, const char *text, char separator);

char *text_join(struct arena *, const char *const *items, size_t count, const char *separator);

/* Strict: no overlong forms, no surrogates, nothing past U+10FFFF. */
bool text_is_utf8(const void *data, size_t size);

/*
 * Copies text so that it is valid UTF-8 and inert on a terminal: control characters, marks that
 * reverse direction and broken sequences become \xNN. Cuts between characters if `size` is too
 * small, always adds a NUL, and returns the length. `size` is at least 1.
 */
size_t text_escape(char *escaped, size_t size, const char *text);

/* The same, whole, in an arena. */
char *text_escaped(struct arena *, const char *text);

/* The candidate that `word` is most likely a misspelling of, or NULL if none is close. */
const char *text_nearest(const char *word, const char *const *candidates, size_t count);

/* Writes 2 * size lower-case digits and a NUL. */
void text_hex(char *digits, const void *data, size_t size);

/* Walks the list. */
bool strings_contain(const struct strings *, const char *text);
