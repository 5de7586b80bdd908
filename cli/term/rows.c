#include "cli/term/rows.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/sandbox.h"
#include "cli/term/cells.h"
#include "proto/annotations.h"

#define GUTTER 2
#define CLOCK_START (sizeof "2026-01-31")

/* The last but one takes the room that the others leave, and the last is set to the right. */
#define N_COLUMNS 5
#define MAIN_COLUMN 3
#define LAST_COLUMN 4

struct row {
    struct cell {
        enum style style;
        const char *text;
    } cells[N_COLUMNS];
};

/* Coarse, so that a screen at rest seldom changes. */
static const char *
span(struct arena *arena, int64_t ms)
{
    int minutes = (int)(MAX(ms, 0) / 60000);

    if (minutes < 1)
        return "<1m";
    if (minutes < 120)
        return arena_printf(arena, "%dm", minutes);
    if (minutes < 48 * 60)
        return arena_printf(arena, "%dh", minutes / 60);
    return arena_printf(arena, "%dd", minutes / (24 * 60));
}

static struct row
sandbox_row(const struct item *item, const char *name, struct arena *arena)
{
    const SandboxStatus *status = item->sandbox->status;
    const ObjectMeta *metadata = item->sandbox->metadata;
    const char *driver = MAP_GET(metadata, annotations, ANNOTATION_DRIVER);
    const char *approval = MAP_GET(metadata, annotations, ANNOTATION_REQUIRE_APPROVAL);
    struct strings notes = { 0 };

    if (status->current_policy_version > 0)
        strings_add(&notes, arena,
                    arena_printf(arena, "policy %u", status->current_policy_version));
    if (approval != NULL && text_equal(approval, "true"))
        strings_add(&notes, arena, "needs approval");
    for (size_t i = 0; i < status->n_conditions; i++) {
        if (text_equal(status->conditions[i]->type, "Asleep"))
            strings_add(&notes, arena, "asleep");
    }

    return (struct row){ {
        { STYLE_BOLD, name },
        { sandbox_phase_style(status->phase), sandbox_phase_name(status->phase) },
        { STYLE_PLAIN, driver == NULL ? "" : driver },
        { STYLE_DIM, text_join(arena, notes.items, notes.count, " · ") },
        { STYLE_DIM, span(arena, clock_wall_ms() - item->time_ms) },
    } };
}

static struct row
command_row(const struct item *item, const char *name, struct arena *arena)
{
    int64_t left_ms = timestamp_to_ms(item->approval->expiration_time) - clock_wall_ms();

    return (struct row){ {
        { STYLE_BOLD, name },
        { STYLE_BUSY, "command" },
        { STYLE_PLAIN, "" },
        { STYLE_PLAIN, item->summary },
        { STYLE_DIM, arena_printf(arena, "%s left", span(arena, left_ms)) },
    } };
}

static struct row
rule_row(const struct item *item, const char *name, struct arena *arena)
{
    bool is_flagged = !text_empty(item->chunk->security_notes);

    return (struct row){ {
        { STYLE_BOLD, name },
        { is_flagged ? STYLE_BAD : STYLE_BUSY, is_flagged ? "draft !" : "draft" },
        { STYLE_PLAIN, "" },
        { STYLE_PLAIN, item->summary },
        { STYLE_DIM, span(arena, clock_wall_ms() - item->time_ms) },
    } };
}

static struct row
traffic_row(const struct item *item, const char *name, struct arena *arena)
{
    const struct traffic *traffic = &item->traffic;
    const char *time = output_time(arena, item->line->event_time);
    const char *slash = strrchr(traffic->program, '/');
    enum style style = text_equal(traffic->verdict, "ALLOWED")  ? STYLE_GOOD
                       : text_equal(traffic->verdict, "DENIED") ? STYLE_BAD
                                                                : STYLE_BUSY;

    return (struct row){ {
        { STYLE_DIM, time + MIN(strlen(time), CLOCK_START) },
        { STYLE_BOLD, name },
        { style, traffic->verdict },
        { STYLE_PLAIN, traffic->target },
        { STYLE_DIM, slash == NULL ? traffic->program : slash + 1 },
    } };
}

static struct row
row_of(const struct overview *overview, const struct item *item, struct arena *arena)
{
    static struct row (*const makers[])(const struct item *, const char *, struct arena *) = {
        [ITEM_SANDBOX] = sandbox_row,
        [ITEM_COMMAND] = command_row,
        [ITEM_RULE] = rule_row,
        [ITEM_TRAFFIC] = traffic_row,
    };
    bool is_here = overview->workspace != NULL && text_equal(overview->workspace, item->workspace);
    const char *name = is_here ? item->sandbox_name
                               : arena_printf(arena, "%s/%s", item->workspace, item->sandbox_name);
    struct row row = makers[item->kind](item, name, arena);

    if (item->is_closed)
        row.cells[LAST_COLUMN].text = "closed";
    for (size_t i = 0; i < N_COLUMNS && (item->is_closed || !overview->is_live); i++)
        row.cells[i].style = STYLE_DIM;
    return row;
}

static void
draw_row(const struct row *row, const int *widths, struct pen pen)
{
    int end = pen.end;

    screen_write(&pen, STYLE_PLAIN, pen.is_reversed ? "▸ " : "  ");
    for (size_t i = 0; i < N_COLUMNS; i++) {
        cleanup_arena struct arena arena = { 0 };
        const struct cell *cell = &row->cells[i];
        int stop = MIN(pen.column + widths[i], end);

        if (widths[i] == 0)
            continue;

        pen.end = stop;
        if (i == LAST_COLUMN)
            screen_fill(&pen, STYLE_PLAIN, " ",
                        stop - cells_width(cells_visible(&arena, cell->text)));
        screen_write(&pen, pen.is_reversed ? STYLE_PLAIN : cell->style, cell->text);
        pen.end = end;
        screen_fill(&pen, STYLE_PLAIN, " ", stop + GUTTER);
    }
    screen_fill(&pen, STYLE_PLAIN, " ", end);
}

void
rows_draw(const struct overview *overview, struct item *const *items, size_t count,
          const struct item *cursor, struct area area)
{
    cleanup_arena struct arena arena = { 0 };
    struct row *rows = arena_alloc(&arena, count, sizeof *rows);
    int widths[N_COLUMNS] = { 0 };
    int rest = area.width - GUTTER - 1;

    for (size_t i = 0; i < count; i++)
        rows[i] = row_of(overview, items[i], &arena);

    for (size_t column = 0; column < N_COLUMNS; column++) {
        for (size_t i = 0; i < count && column != MAIN_COLUMN; i++) {
            int width = cells_width(cells_visible(&arena, rows[i].cells[column].text));

            widths[column] = MAX(widths[column], MIN(width, area.width / 4));
        }
        rest -= widths[column] == 0 ? 0 : widths[column] + GUTTER;
    }
    widths[MAIN_COLUMN] = MAX(rest, 0);

    for (size_t i = 0; i < count; i++)
        draw_row(&rows[i], widths,
                 (struct pen){ area.top + (int)i, area.left, area.left + area.width,
                               items[i] == cursor });
}
