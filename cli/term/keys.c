/* view_press, of cli/term/view.h. */
#include <limits.h>

#include "base/clock.h"
#include "cli/term/screen.h"
#include "cli/term/view.h"

#define ESCAPE '\033'
#define CONTROL_L '\f'

/* Why the key must not decide the item, or NULL. */
static const char *
objection(const struct view *view, const struct item *item, bool approves, bool is_alone)
{
    const struct reading *reading = &view->reading;

    if (item != NULL && item->is_closed)
        return "this one waits no more; move to another";
    if (item == NULL || !item_is_decidable(item))
        return "the cursor is on nothing that waits";
    if (!is_alone)
        return "the key came along with others";
    if (item->edition != reading->edition)
        return "this has only just come";
    if (approves && view->sheet.is_partial)
        return "it cannot be shown in full";
    if (approves && !reading->has_seen_all)
        return "there is more to read; press space";
    return reading->has_lasted ? NULL : "too soon; wait until the key lights up";
}

static void
restart_reading_time(struct view *view)
{
    view->reading.since_ms = clock_steady_ms();
    view->reading.has_lasted = false;
}

static void
decide(struct view *view, struct feed *feed, bool approves, bool is_alone)
{
    const struct item *item = view->overview->lists[view->focus].cursor;
    const char *reason = objection(view, item, approves, is_alone);

    if (reason == NULL)
        feed_decide(feed, item, approves);
    else
        overview_notify(view->overview, STYLE_BUSY, "Nothing was decided: %s", reason);

    /* So a key that is held down never gets to the next item. */
    if (!view->reading.has_lasted)
        restart_reading_time(view);
}

static size_t
step_within(size_t position, int step, size_t count)
{
    int64_t wanted = MIN((int64_t)position + step, (int64_t)count - 1);

    return (size_t)MAX(wanted, 0);
}

static void
scroll_sheet(struct view *view, int step)
{
    view->reading.top = step_within(view->reading.top, step, sheet_count(&view->sheet));
}

/* A page on, but never past a row that has not been shown. */
static void
read_on(struct view *view)
{
    scroll_sheet(view, view->sheet_height);
    if (!view->reading.has_seen_all)
        view->reading.top = MIN(view->reading.top, view->reading.n_seen);
}

static void
move(struct view *view, int step)
{
    cleanup_arena struct arena arena = { 0 };
    struct list *list = &view->overview->lists[view->focus];
    struct shown shown = view_shown(view, view->focus, &arena);

    if (view->is_zoomed) {
        scroll_sheet(view, step);
    } else if (shown.count > 0) {
        struct item *next = shown.items[step_within(shown.cursor, step, shown.count)];

        if (next == list->cursor && next->is_closed)
            list_remove(list, next);
        else
            list_select(list, next);
    }
}

static void
change_focus(struct view *view, int step)
{
    struct list *list = &view->overview->lists[view->focus];

    /* With no cursor to keep in sight, the traffic shows its newest again. */
    if (view->focus == PANEL_TRAFFIC || (list->cursor != NULL && list->cursor->is_closed))
        list_select(list, NULL);
    view->focus = (enum panel)(((int)view->focus + N_PANELS + step) % N_PANELS);
    view->is_zoomed = false;
}

/* How far a key moves the cursor, or the sheet if that is all there is. */
static int
step_of(const struct view *view, int key)
{
    int page = view->is_zoomed ? view->sheet_height : view->list_height;
    const int steps[][2] = {
        { KEYS_UP, -1 },         { 'k', -1 },
        { KEYS_DOWN, 1 },        { 'j', 1 },
        { KEYS_HOME, INT_MIN },  { 'g', INT_MIN },
        { KEYS_END, INT_MAX },   { 'G', INT_MAX },
        { KEYS_PAGE_UP, -page }, { KEYS_PAGE_DOWN, page },
    };

    for (size_t i = 0; i < COUNT(steps); i++) {
        if (key == steps[i][0])
            return steps[i][1];
    }
    return 0;
}

bool
view_press(struct view *view, struct feed *feed, int key, bool is_alone)
{
    switch (key) {
    case 'q':
        return false;
    case 'a':
    case 'x':
        decide(view, feed, key == 'a', is_alone);
        break;
    case ' ':
        read_on(view);
        break;
    case 'b':
        scroll_sheet(view, -view->sheet_height);
        break;
    case '\t':
    case KEYS_BACK_TAB:
        change_focus(view, key == '\t' ? 1 : -1);
        break;
    case '\n':
    case ESCAPE:
        view->is_zoomed = key == '\n' && !view->is_zoomed;
        break;
    case 'd':
        view->shows_only_denials = !view->shows_only_denials;
        list_select(&view->overview->lists[PANEL_TRAFFIC], NULL);
        break;
    case CONTROL_L:
        screen_reset();
        break;
    default:
        if (step_of(view, key) != 0)
            move(view, step_of(view, key));
        else /* This may be a word for another window, with an "a" to come. */
            restart_reading_time(view);
    }
    return true;
}
