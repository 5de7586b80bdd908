#include "cli/term/bars.h"

#include "base/text.h"
#include "cli/term/cells.h"

void
bars_draw_header(const struct overview *overview, struct pen pen)
{
    const char *state = overview->is_live ? " ● live " : " ○ connecting ";
    int end = pen.end;

    pen.end -= cells_width(state);
    pen.is_reversed = true;
    screen_write(&pen, STYLE_HEADING, " Nacre ");
    pen.is_reversed = false;
    screen_write(&pen, STYLE_DIM, "  gateway ");
    screen_write(&pen, STYLE_PLAIN, overview->gateway);
    screen_write(&pen, STYLE_DIM,
                 overview->workspace == NULL ? "  all workspaces" : "  workspace ");
    screen_write(&pen, STYLE_PLAIN, overview->workspace == NULL ? "" : overview->workspace);

    pen = (struct pen){ pen.row, pen.end, end, false };
    screen_write(&pen, overview->is_live ? STYLE_GOOD : STYLE_BAD, state);
}

int
bars_draw_notice(const struct overview *overview, struct area area)
{
    cleanup_arena struct arena arena = { 0 };
    const char *text = cells_visible(&arena, overview->notice);
    size_t size = cells_wrap(text, area.width - 1);
    const char *rows[BARS_MAX_NOTICE_ROWS] = { arena_copy(&arena, text, size), text + size };
    int count = text_empty(rows[1]) ? (text_empty(rows[0]) ? 0 : 1) : BARS_MAX_NOTICE_ROWS;

    for (int i = 0; i < count; i++) {
        struct pen pen = { area.top + area.height - count + i, 1, area.width, false };

        screen_write(&pen, overview->notice_style, rows[i]);
    }
    return count;
}

/* A hint that does not fit is left out whole. */
static void
hint(struct pen *pen, const char *key, const char *meaning)
{
    if (pen->column + cells_width(key) + cells_width(meaning) + 3 > pen->end)
        return;

    screen_write(pen, STYLE_PLAIN, " ");
    screen_write(pen, STYLE_HEADING, key);
    screen_write(pen, STYLE_PLAIN, " ");
    screen_write(pen, STYLE_DIM, meaning);
    screen_write(pen, STYLE_PLAIN, " ");
}

/* It lights up when its key will count. */
static void
button(struct pen *pen, enum style style, const char *text, bool is_ready)
{
    pen->is_reversed = is_ready;
    screen_write(pen, is_ready ? style : STYLE_DIM, text);
    pen->is_reversed = false;
    screen_write(pen, STYLE_PLAIN, " ");
}

void
bars_draw_keys(const struct view *view, const struct item *item, struct pen pen)
{
    const struct reading *reading = &view->reading;

    if (item_is_decidable(item)) {
        button(&pen, STYLE_GOOD, " a approve ",
               reading->has_lasted && reading->has_seen_all && !view->sheet.is_partial);
        button(&pen, STYLE_BAD, " x reject ", reading->has_lasted);
    }

    if (item != NULL && !reading->has_seen_all)
        hint(&pen, "space", "read on");
    hint(&pen, "↑↓", view->is_zoomed ? "scroll" : "move");
    if (!view->is_zoomed)
        hint(&pen, "tab", "panel");
    if (item != NULL)
        hint(&pen, "enter", view->is_zoomed ? "back" : "zoom");
    hint(&pen, "q", "quit");
    if (!view->is_zoomed)
        hint(&pen, "d", view->shows_only_denials ? "all traffic" : "denials");
}
