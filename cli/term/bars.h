/* The rows above and below the panels. */
#pragma once

#include "cli/term/screen.h"
#include "cli/term/view.h"

#define BARS_MAX_NOTICE_ROWS 2

void bars_draw_header(const struct overview *, struct pen);

/* At the bottom of the area. Returns how many rows it took. */
int bars_draw_notice(const struct overview *, struct area);

/* The keys that are of use with this item's sheet on the screen. It may be NULL. */
void bars_draw_keys(const struct view *, const struct item *, struct pen);
