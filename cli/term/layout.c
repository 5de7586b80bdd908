#include "cli/term/layout.h"

#define SIDE_BY_SIDE_WIDTH 120
#define GAP 2
#define LEAST_HEIGHT 2

/* For a title and so many rows, or for one that says that there are none. */
static int
height_for(size_t rows, int most)
{
    return MAX((int)MIN(rows + 1, (size_t)MAX(most, 0)), LEAST_HEIGHT);
}

static struct area
take_top(struct area *rest, int height)
{
    struct area taken = { rest->top, rest->left, height, rest->width };

    rest->top += height;
    rest->height -= height;
    return taken;
}

int
layout_sheet_width(struct area whole)
{
    return whole.width < SIDE_BY_SIDE_WIDTH ? whole.width : (whole.width - GAP) / 2;
}

/* What is to be decided comes first: the sheet takes rows from the sandboxes and the traffic. */
static struct layout
stack(struct area rest, const size_t *n_items, size_t n_sheet_rows)
{
    struct layout layout = { 0 };
    int waiting = height_for(n_items[PANEL_WAITING], rest.height / 4);
    int least = height_for(n_items[PANEL_SANDBOXES], rest.height / 7) +
                height_for(n_items[PANEL_TRAFFIC], rest.height / 7);
    int sheet = n_sheet_rows == 0 ? 0 : height_for(n_sheet_rows, rest.height - waiting - least);
    int sandboxes = height_for(n_items[PANEL_SANDBOXES], (rest.height - waiting - sheet) / 2);

    layout.panels[PANEL_SANDBOXES] = take_top(&rest, sandboxes);
    layout.panels[PANEL_WAITING] = take_top(&rest, waiting);
    layout.sheet = take_top(&rest, sheet);
    layout.panels[PANEL_TRAFFIC] = rest;
    return layout;
}

static struct layout
set_side_by_side(struct area rest, const size_t *n_items)
{
    struct layout layout = { 0 };
    struct area left = take_top(&rest, rest.height * 3 / 5);

    layout.sheet = left;
    layout.sheet.width = layout_sheet_width(rest);
    layout.sheet.left += rest.width - layout.sheet.width;
    left.width -= layout.sheet.width + GAP;

    int waiting = height_for(n_items[PANEL_WAITING], left.height / 2);
    layout.panels[PANEL_SANDBOXES] =
        take_top(&left, height_for(n_items[PANEL_SANDBOXES] + 1, left.height - waiting));
    layout.panels[PANEL_WAITING] = left;
    layout.panels[PANEL_TRAFFIC] = rest;
    return layout;
}

struct layout
layout_share(struct area whole, const size_t n_items[N_PANELS], size_t n_sheet_rows)
{
    if (whole.width < SIDE_BY_SIDE_WIDTH)
        return stack(whole, n_items, n_sheet_rows);
    return set_side_by_side(whole, n_items);
}
