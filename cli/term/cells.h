/* Text as it fills a terminal's cells, of which an ideograph takes two. */
#pragma once

#include "base/arena.h"

/* Comes first. The CLI writes UTF-8 whatever the locale says. */
void cells_use_utf8(void);

/*
 * Escapes text as text_escaped does, and writes each character that takes no cell as <U+200B>, so
 * that all of it can be seen. The functions below take such text.
 */
char *cells_visible(struct arena *, const char *text);

int cells_width(const char *text);

/* How many bytes from its start fit in `room` cells. `*width` becomes the cells that they fill. */
size_t cells_fit(const char *text, int room, int *width);

/*
 * How many bytes go on the first of several rows. If that is not all of them, a cell is left for a
 * mark, and the row ends after a space where one is near. `room` is at least 3.
 */
size_t cells_wrap(const char *text, int room);
