#include "base/buffer.h"
#include "base/text.h"
#include "cli/term/cells.h"
#include "cli/term/layout.h"
#include "cli/term/list.h"
#include "proto/time.h"
#include "tests/unit/unit.h"

TEST(wrapped_text_loses_nothing_and_fits_its_rows)
{
    static const char *const pieces[] = { "a", " ", "漢", "é", "\u0301", "\x1b", "\n", "\xff" };

    cells_use_utf8();
    for (int round = 0; round < 500; round++) {
        cleanup_arena struct arena arena = { 0 };
        cleanup_buffer struct buffer text = { 0 };
        int room = 3 + (int)unit_random(30);

        for (uint64_t i = unit_random(60); i > 0; i--)
            buffer_printf(&text, "%s", pieces[unit_random(COUNT(pieces))]);

        const char *rest = cells_visible(&arena, buffer_text(&text));
        CU_ASSERT(strpbrk(rest, "\x1b\n\xff") == NULL && strstr(rest, "\u0301") == NULL);
        while (*rest != '\0') {
            size_t size = cells_wrap(rest, room);

            CU_ASSERT_FATAL(size > 0 && text_is_utf8(rest, size));
            CU_ASSERT(cells_width(arena_copy(&arena, rest, size)) + (rest[size] != '\0') <= room);
            rest += size;
        }
    }
}

static bool
is_within(struct area area, struct area whole)
{
    return area.top >= whole.top && area.top + area.height <= whole.top + whole.height &&
           area.left >= whole.left && area.left + area.width <= whole.left + whole.width;
}

static bool
overlap(struct area a, struct area b)
{
    return MAX(a.top, b.top) < MIN(a.top + a.height, b.top + b.height) &&
           MAX(a.left, b.left) < MIN(a.left + a.width, b.left + b.width);
}

/* A row that another area covered would count as read. */
TEST(each_area_has_rows_of_its_own_at_any_size)
{
    for (int round = 0; round < 5000; round++) {
        struct area whole = { 1, 0, LAYOUT_MIN_HEIGHT + (int)unit_random(40),
                              LAYOUT_MIN_WIDTH + (int)unit_random(160) };
        size_t counts[] = { unit_random(40), unit_random(40), unit_random(40) };
        struct layout layout = layout_share(whole, counts, 1 + unit_random(80));
        struct area areas[] = { layout.panels[0], layout.panels[1], layout.panels[2],
                                layout.sheet };

        CU_ASSERT_FATAL(layout.sheet.width == layout_sheet_width(whole));
        for (size_t i = 0; i < COUNT(areas); i++) {
            CU_ASSERT_FATAL(areas[i].height >= 2 && is_within(areas[i], whole));
            for (size_t j = 0; j < i; j++)
                CU_ASSERT_FATAL(!overlap(areas[i], areas[j]));
        }
    }
}

static struct item *
command_numbered(int number)
{
    cleanup_arena struct arena arena = { 0 };
    HeldCommand held = HELD_COMMAND__INIT;
    Approval approval = APPROVAL__INIT;

    approval.held = &held;
    approval.id = arena_printf(&arena, "%d", number);
    approval.created_time = timestamp_from_ms(&arena, 1 + number % 7);
    return item_of_command(&approval);
}

TEST(the_cursor_stays_on_its_item_whatever_comes_and_goes)
{
    CLEANUP(list_free) struct list list = { 0 };

    list_put(&list, command_numbered(10));
    list_select(&list, list.items[0]);
    for (int round = 0; round < 2000; round++) {
        struct item before = *list.cursor;

        if (unit_random(2) == 0)
            list_put(&list, command_numbered((int)unit_random(20)));
        else
            list_close(&list, list.items[unit_random(list.count)], "Expired");

        ASSERT_TEXT(list.cursor->id, "10");
        CU_ASSERT_FATAL(list.items[list_index(&list, list.cursor)] == list.cursor);

        /* One that comes back has to be read again. */
        CU_ASSERT((list.cursor->edition != before.edition) ==
                  (before.is_closed && !list.cursor->is_closed));
    }
}

TEST(a_decision_is_taken_apart_unless_it_reads_in_two_ways)
{
    static const char *const cases[][4] = {
        { "NET:OPEN [MED] DENIED /bin/curl(7) -> a.test:443 [policy:-] [reason:no rule]", "DENIED",
          "a.test:443", "/bin/curl" },
        { "HTTP:GET [INFO] ALLOWED /bin/a (b)(7) -> GET http://a.test:80/x [policy:r]", "ALLOWED",
          "GET a.test:80/x", "/bin/a (b)" },
        { "NET:LOOKUP [MED] DENIED a.test [policy:-] [reason:no rule]", "DENIED", "a.test", "" },
        { "NET:OPEN [MED] DENIED /x(1) -> good:1(7) -> bad:1 [policy:-]", "DENIED",
          "/x(1) -> good:1(7) -> bad:1 [policy:-]", "" },
    };
    cleanup_arena struct arena arena = { 0 };
    struct traffic traffic;

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_FATAL(traffic_parse(cases[i][0], &arena, &traffic));
        ASSERT_TEXT(traffic.verdict, cases[i][1]);
        ASSERT_TEXT(traffic.target, cases[i][2]);
        ASSERT_TEXT(traffic.program, cases[i][3]);
    }
    CU_ASSERT(!traffic_parse("CONFIG:LOADED [INFO] policy 2", &arena, &traffic));
}
