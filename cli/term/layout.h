/* Shares the screen among the panels and the sheet. Pure. Each area starts with a row for a title.
 */
#pragma once

#include "cli/term/overview.h"
#include "cli/term/screen.h"

/* The least that the panels can share. */
#define LAYOUT_MIN_HEIGHT 8
#define LAYOUT_MIN_WIDTH 40

/* An area that is left out has no height. */
struct layout {
    struct area panels[N_PANELS];
    struct area sheet;
};

/* The sheet's width, which its number of rows depends on. */
int layout_sheet_width(struct area whole);

struct layout layout_share(struct area whole, const size_t n_items[N_PANELS], size_t n_sheet_rows);
