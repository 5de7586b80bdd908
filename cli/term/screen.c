#include "cli/term/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "base/text.h"
#include "cli/term/cells.h"
#include "cli/terminal.h"

/* How long an Escape may be the start of another key. */
#define ESCAPE_MS 50

static const struct look {
    attr_t attributes;
    short on_dark, on_light; /* -1 is the terminal's own colour */
} looks[] = {
    [STYLE_PLAIN] = { A_NORMAL, -1, -1 },
    [STYLE_BOLD] = { A_BOLD, -1, -1 },
    [STYLE_DIM] = { A_DIM, -1, -1 },
    [STYLE_HEADING] = { A_BOLD, COLOR_CYAN, COLOR_BLUE },
    [STYLE_GOOD] = { A_NORMAL, COLOR_GREEN, COLOR_GREEN },
    [STYLE_BUSY] = { A_NORMAL, COLOR_YELLOW, COLOR_MAGENTA },
    [STYLE_BAD] = { A_NORMAL, COLOR_RED, COLOR_RED },
};

static SCREEN *screen;
static bool has_colour;

/* "" if the terminal lacks it. */
static const char *
capability(const char *name)
{
    const char *text = tigetstr(name);

    return text == NULL ? "" : text;
}

/* endwin is not safe in a signal handler, so what it would send is put together beforehand. */
static void
prepare_farewell(void)
{
    static const char *const names[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
    static char farewell[256];
    size_t size = 0;

    for (size_t i = 0; i < COUNT(names); i++) {
        for (const char *text = capability(names[i]); *text != '\0'; text++) {
            if (text_after(text, "$<") != NULL && strchr(text, '>') != NULL)
                text = strchr(text, '>'); /* a pause, and nothing to send */
            else if (size + 1 < sizeof farewell)
                farewell[size++] = *text;
        }
    }
    terminal_set_farewell(farewell);
}

static void
choose_colours(bool is_light)
{
    has_colour = text_empty(getenv("NO_COLOR")) && has_colors() && start_color() == OK &&
                 use_default_colors() == OK;

    for (size_t i = 0; has_colour && i < COUNT(looks); i++)
        init_pair((short)(i + 1), (short)(is_light ? looks[i].on_light : looks[i].on_dark), -1);
}

int
screen_open(bool is_light, struct error *error)
{
    const char *kind = getenv("TERM");

    cells_use_utf8();
    terminal_set_farewell("");
    screen = newterm(NULL, stdout, stdin);
    if (screen == NULL || text_empty(capability("cup"))) {
        screen_close();
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "cannot draw on a terminal of the type \"%s\"\n"
                         "Set TERM to one that this host knows, such as xterm-256color",
                         kind == NULL ? "" : kind);
    }

    prepare_farewell();
    choose_colours(is_light);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_MS);

    /* Else a frame is left unfinished when a key is waiting, and would count as seen. */
    typeahead(-1);
    screen_reset();
    return 0;
}

void
screen_close(void)
{
    if (screen != NULL) {
        endwin();
        delscreen(take_pointer(&screen));
    }
    terminal_set_farewell(NULL);
}

void
screen_reset(void)
{
    struct winsize size = terminal_size();

    resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

struct area
screen_begin(void)
{
    erase();
    return (struct area){ .height = LINES, .width = COLS };
}

void
screen_end(void)
{
    refresh();
}

static void
put(struct pen *pen, enum style style, const char *text, size_t size, int width)
{
    attr_t attributes = looks[style].attributes | (pen->is_reversed ? A_REVERSE : A_NORMAL);

    attr_set(attributes, (short)(has_colour ? style + 1 : 0), NULL);
    mvaddnstr(pen->row, pen->column, text, (int)size);
    pen->column += width;
}

void
screen_write(struct pen *pen, enum style style, const char *text)
{
    cleanup_arena struct arena arena = { 0 };
    const char *visible = cells_visible(&arena, text);
    int room = pen->end - pen->column, width;
    size_t size = cells_fit(visible, room, &width);

    if (visible[size] == '\0') {
        put(pen, style, visible, size, width);
    } else if (room > 0) {
        size = cells_fit(visible, room - 1, &width);
        put(pen, style, visible, size, width);
        put(pen, style, "…", strlen("…"), 1);
    }
}

void
screen_fill(struct pen *pen, enum style style, const char *character, int column)
{
    while (pen->column < MIN(column, pen->end))
        put(pen, style, character, strlen(character), 1);
}

int
screen_key(void)
{
    static const int names[][2] = {
        { KEY_UP, KEYS_UP },           { KEY_DOWN, KEYS_DOWN },     { KEY_PPAGE, KEYS_PAGE_UP },
        { KEY_NPAGE, KEYS_PAGE_DOWN }, { KEY_HOME, KEYS_HOME },     { KEY_END, KEYS_END },
        { KEY_ENTER, '\n' },           { KEY_BTAB, KEYS_BACK_TAB }, { ERR, KEYS_NONE },
    };
    int key = getch();

    for (size_t i = 0; i < COUNT(names); i++) {
        if (key == names[i][0])
            return names[i][1];
    }
    return key < KEY_MIN ? key : KEYS_OTHER;
}
