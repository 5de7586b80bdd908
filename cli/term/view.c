#include "cli/term/view.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/term/bars.h"
#include "cli/term/cells.h"
#include "cli/term/layout.h"
#include "cli/term/rows.h"

#define NOTICE_MS 8000
#define MIN_HEIGHT (LAYOUT_MIN_HEIGHT + BARS_MAX_NOTICE_ROWS + 2)

struct shown
view_shown(const struct view *view, enum panel panel, struct arena *arena)
{
    const struct list *list = &view->overview->lists[panel];
    struct shown shown = { .items = arena_alloc(arena, list->count, sizeof(struct item *)) };

    for (size_t i = 0; i < list->count; i++) {
        struct item *item = list->items[i];

        if (item->kind == ITEM_TRAFFIC && view->shows_only_denials &&
            text_equal(item->traffic.verdict, "ALLOWED"))
            continue;
        if (item == list->cursor)
            shown.cursor = shown.count;
        shown.items[shown.count++] = item;
    }
    return shown;
}

static struct pen
pen_at(struct area area, int row)
{
    return (struct pen){ area.top + row, area.left, area.left + area.width, false };
}

static struct area
below_title(struct area area)
{
    return (struct area){ area.top + 1, area.left, area.height - 1, area.width };
}

/* A line across the area's first row, with a title at its left and a remark at its right. */
static void
draw_title(struct area area, enum style style, const char *title, enum style remark_style,
           const char *remark)
{
    cleanup_arena struct arena arena = { 0 };
    const char *spaced = text_empty(remark) ? "" : arena_printf(&arena, " %s ", remark);
    struct pen pen = pen_at(area, 0);
    int end = pen.end;

    screen_write(&pen, STYLE_DIM, "─");
    pen.end = end - MIN(cells_width(cells_visible(&arena, spaced)) + 1, area.width * 2 / 3);
    screen_write(&pen, style, arena_printf(&arena, " %s ", title));
    screen_fill(&pen, STYLE_DIM, "─", pen.end);
    pen.end = end;
    screen_write(&pen, remark_style, spaced);
    screen_fill(&pen, STYLE_DIM, "─", end);
}

static const char *
panel_title(const struct view *view, enum panel panel, struct shown shown, struct arena *arena)
{
    const struct item *cursor = view->overview->lists[panel].cursor;
    size_t count = shown.count - (cursor != NULL && cursor->is_closed);

    if (panel == PANEL_TRAFFIC)
        return view->shows_only_denials ? "Network: not allowed" : "Network";
    return arena_printf(arena, "%s %zu", panel == PANEL_WAITING ? "Waiting" : "Sandboxes", count);
}

/* What the panel leaves out, if anything. */
static const char *
panel_caveat(const struct overview *overview, enum panel panel, struct arena *arena)
{
    if (panel == PANEL_WAITING && overview->hides_commands)
        return "only admins see commands";
    if (panel != PANEL_SANDBOXES && overview->lists[PANEL_SANDBOXES].count > OVERVIEW_MAX_FOLLOWED)
        return arena_printf(arena, "%s of the newest %d sandboxes",
                            panel == PANEL_WAITING ? "drafts" : "traffic", OVERVIEW_MAX_FOLLOWED);
    return "";
}

static void
draw_panel(struct view *view, enum panel panel, struct shown shown, struct area area)
{
    static const char *const none[] = {
        [PANEL_SANDBOXES] = "  No sandboxes",
        [PANEL_WAITING] = "  Nothing to decide",
        [PANEL_TRAFFIC] = "  No decisions yet",
    };
    cleanup_arena struct arena arena = { 0 };
    bool has_focus = panel == view->focus;
    size_t room = (size_t)area.height - 1, count = MIN(room, shown.count);
    size_t top = MIN(MIN(view->tops[panel], shown.cursor), shown.count - count);
    const char *remark = panel_caveat(view->overview, panel, &arena);
    struct pen pen = pen_at(area, 1);

    if (shown.cursor >= top + room)
        top = shown.cursor + 1 - room;
    view->tops[panel] = top;
    if (has_focus)
        view->list_height = (int)room;

    if (count < shown.count)
        remark = arena_printf(&arena, "%s%s%zu-%zu of %zu", remark, *remark == '\0' ? "" : " · ",
                              top + 1, top + count, shown.count);
    draw_title(area, has_focus ? STYLE_HEADING : STYLE_BOLD,
               panel_title(view, panel, shown, &arena), STYLE_DIM, remark);
    if (count == 0 && view->overview->is_live)
        screen_write(&pen, STYLE_DIM, none[panel]);
    rows_draw(view->overview, shown.items + top, count,
              has_focus ? view->overview->lists[panel].cursor : NULL, below_title(area));
}

static void
draw_sheet_row(const struct sheet_row *row, bool is_faded, struct pen pen)
{
    cleanup_free char *text = xstrndup(row->text, row->size);
    int margin = pen.column + SHEET_MARGIN;

    screen_fill(&pen, STYLE_PLAIN, " ", strlen(row->label) == 1 ? margin - 2 : pen.column + 2);
    screen_write(&pen, text_equal(row->label, "!") ? STYLE_BAD : STYLE_DIM, row->label);
    screen_fill(&pen, STYLE_PLAIN, " ", margin);
    screen_write(&pen, is_faded ? STYLE_DIM : row->style, text);
    if (row->text[row->size] != '\0')
        screen_write(&pen, STYLE_HEADING, "↩");
}

/* Rows that were jumped over do not count, and nor do those that were wrapped in another way. */
static void
note_rows_seen(struct reading *reading, const struct sheet *sheet, size_t count)
{
    if (reading->width != sheet->width)
        reading->top = reading->n_seen = 0;
    reading->width = sheet->width;

    reading->top = MIN(reading->top, sheet_count(sheet) - count);
    if (reading->top <= reading->n_seen)
        reading->n_seen = MAX(reading->n_seen, reading->top + count);
    reading->has_seen_all |= reading->n_seen == sheet_count(sheet);
}

static void
draw_sheet(struct view *view, const struct item *item, struct area area)
{
    cleanup_arena struct arena arena = { 0 };
    struct reading *reading = &view->reading;
    size_t total = sheet_count(&view->sheet), count = MIN((size_t)area.height - 1, total);
    const char *remark = "";

    note_rows_seen(reading, &view->sheet, count);
    view->sheet_height = area.height - 1;

    if (item->is_closed)
        remark = item->outcome;
    else if (count < total)
        remark = arena_printf(&arena, "%zu-%zu of %zu%s", reading->top + 1, reading->top + count,
                              total, reading->top + count < total ? " ↓" : "");
    draw_title(area, STYLE_BOLD, view->sheet.title, STYLE_BUSY, remark);
    for (size_t i = 0; i < count; i++)
        draw_sheet_row(sheet_row(&view->sheet, reading->top + i), item->is_closed,
                       pen_at(area, (int)i + 1));
}

/* Returns the item whose sheet is shown, or NULL. */
static const struct item *
draw_body(struct view *view, struct area body)
{
    cleanup_arena struct arena arena = { 0 };
    struct list *list = &view->overview->lists[view->focus];
    struct shown shown[N_PANELS];
    size_t counts[N_PANELS];

    for (enum panel panel = 0; panel < N_PANELS; panel++) {
        shown[panel] = view_shown(view, panel, &arena);
        counts[panel] = shown[panel].count;
    }
    if (list->cursor == NULL && counts[view->focus] > 0)
        list_select(list, shown[view->focus].items[0]);

    const struct item *item = list->cursor;
    if (item == NULL || item->edition != view->reading.edition)
        view->reading = (struct reading){ .edition = item == NULL ? 0 : item->edition };
    view->is_zoomed = view->is_zoomed && item != NULL;
    sheet_fill(&view->sheet, item, view->is_zoomed ? body.width : layout_sheet_width(body));

    struct layout layout = layout_share(body, counts, sheet_count(&view->sheet));
    for (enum panel panel = 0; panel < N_PANELS && !view->is_zoomed; panel++)
        draw_panel(view, panel, shown[panel], layout.panels[panel]);
    if (item != NULL)
        draw_sheet(view, item, view->is_zoomed ? body : layout.sheet);
    else if (layout.sheet.height > 0)
        draw_title(layout.sheet, STYLE_DIM, "Details", STYLE_DIM, "");
    return item;
}

int64_t
view_draw(struct view *view)
{
    struct overview *overview = view->overview;
    struct reading *reading = &view->reading;
    struct area whole = screen_begin();
    int64_t now = clock_steady_ms(), due = INT64_MAX;

    overview->has_changed = false;
    if (now >= overview->notice_ms + NOTICE_MS)
        overview->notice[0] = '\0';

    if (whole.height < MIN_HEIGHT || whole.width < LAYOUT_MIN_WIDTH) {
        struct pen pen = pen_at(whole, 0);

        *reading = (struct reading){ 0 };
        screen_write(&pen, STYLE_BUSY, "The window is too small");
        screen_end();
        return due;
    }

    struct area body = { 1, 0, whole.height - 2, whole.width };
    bars_draw_header(overview, pen_at(whole, 0));
    body.height -= bars_draw_notice(overview, body);

    const struct item *item = draw_body(view, body);
    reading->has_lasted = reading->since_ms != 0 && now >= reading->since_ms + VIEW_READING_MS;
    bars_draw_keys(view, item, pen_at(whole, whole.height - 1));
    screen_end();

    /* A slow terminal holds the frame up, and that is no time to read in. */
    if (reading->since_ms == 0)
        reading->since_ms = clock_steady_ms();
    if (item_is_decidable(item) && !reading->has_lasted)
        due = reading->since_ms + VIEW_READING_MS;
    return due;
}
