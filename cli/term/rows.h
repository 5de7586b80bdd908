/* Draws items one to a row, in columns. */
#pragma once

#include "cli/term/overview.h"
#include "cli/term/screen.h"

/* There is room in the area for `count` items. The one that is `cursor`, if any, is marked. */
void rows_draw(const struct overview *, struct item *const *items, size_t count,
               const struct item *cursor, struct area);
