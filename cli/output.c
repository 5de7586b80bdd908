#include "cli/output.h"

#include <locale.h>
#include <time.h>
#include <wchar.h>

#include "base/text.h"
#include "cli/terminal.h"

#define GUTTER 2
#define RESET "\033[0m"

static const char *const colours[] = {
    [STYLE_PLAIN] = "",        [STYLE_BOLD] = "\033[1m",
    [STYLE_DIM] = "\033[2m",   [STYLE_HEADING] = "\033[1;36m",
    [STYLE_GOOD] = "\033[32m", [STYLE_BUSY] = "\033[33m",
    [STYLE_BAD] = "\033[31m",
};

const char *
output_program(void)
{
    return text_equal(program_invocation_short_name, "nacre") ? "nacre" : "openshell";
}

static void
paint(FILE *out, const char *colour, const char *escaped)
{
    if (*colour != '\0' && text_empty(getenv("NO_COLOR")) && terminal_is_capable(fileno(out)))
        (void)fprintf(out, "%s%s" RESET, colour, escaped);
    else
        (void)fputs(escaped, out);
}

PRINTF(3, 0)
static void
print(FILE *out, enum style style, const char *format, va_list arguments)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_free char *text = xvasprintf(format, arguments);

    /* Where both streams go to one place, their lines must keep their order. */
    if (out == stderr)
        (void)fflush(stdout);
    terminal_restore();
    paint(out, colours[style], text_escaped(&arena, text));
}

void
output_text(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print(out, style, format, arguments);
    va_end(arguments);
}

void
output_line(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print(out, style, format, arguments);
    va_end(arguments);
    (void)fputc('\n', out);
}

void
output_heading(const char *title)
{
    output_line(stdout, STYLE_HEADING, "%s", title);
    (void)putchar('\n');
}

void
output_field(const char *label, enum style style, const char *format, ...)
{
    va_list arguments;

    output_text(stdout, STYLE_DIM, "  %s: ", label);
    va_start(arguments, format);
    print(stdout, style, format, arguments);
    va_end(arguments);
    (void)putchar('\n');
}

/* A list, such as that of the shared folders, has an item on each line. */
static void
print_entry(const struct map_entry *entry)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings lines = text_split(&arena, entry->value, '\n');

    if (lines.count <= 1) {
        output_line(stdout, STYLE_PLAIN, "    %s: %s", entry->key, entry->value);
        return;
    }

    output_line(stdout, STYLE_PLAIN, "    %s:", entry->key);
    for (size_t i = 0; i < lines.count; i++)
        output_line(stdout, STYLE_PLAIN, "      %s", lines.items[i]);
}

void
output_map(const char *title, struct map_entry *const *entries, size_t count)
{
    if (count > 0)
        output_line(stdout, STYLE_DIM, "  %s:", title);
    for (size_t i = 0; i < count; i++)
        print_entry(entries[i]);
}

void
output_done(FILE *out, const char *format, ...)
{
    va_list arguments;

    output_text(out, STYLE_GOOD, "✓ ");
    va_start(arguments, format);
    print(out, STYLE_PLAIN, format, arguments);
    va_end(arguments);
    (void)fputc('\n', out);
}

static void
print_notice(enum style style, const char *label, const char *text)
{
    output_text(stderr, style, "%s", label);

    for (int indent = 0; *text != '\0'; indent = (int)strlen(label)) {
        size_t length = strcspn(text, "\n");

        output_line(stderr, STYLE_PLAIN, "%*s%.*s", indent, "", (int)length, text);
        text += length + (text[length] == '\n');
    }
}

void
output_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *text = xvasprintf(format, arguments);
    va_end(arguments);
    print_notice(STYLE_BUSY, "Warning: ", text);
}

void
output_error(const struct error *error)
{
    print_notice(STYLE_BAD, "Error: ", error->message);
}

const char *
output_time(struct arena *arena, const Timestamp *timestamp)
{
    time_t time = timestamp_to_ms(timestamp) / 1000;
    struct tm parts;
    char text[sizeof "2026-01-31 09:30:00"];

    if (timestamp == NULL || gmtime_r(&time, &parts) == NULL ||
        strftime(text, sizeof text, "%F %T", &parts) == 0)
        return "-";
    return arena_strdup(arena, text);
}

struct grid
grid_start(struct arena *arena, const char *titles)
{
    struct grid grid = { .arena = arena };

    for (char *rest = arena_strdup(arena, titles); rest != NULL; grid.columns++)
        grid_add(&grid, STYLE_BOLD, strsep(&rest, ","));
    return grid;
}

void
grid_add(struct grid *grid, enum style style, const char *text)
{
    strings_add(&grid->cells, grid->arena, text_escaped(grid->arena, text));
    strings_add(&grid->colours, grid->arena, colours[style]);
}

/* In a terminal's cells, of which an ideograph takes two. */
static size_t
display_width(const char *text)
{
    static locale_t utf8;
    size_t width = 0;

    while (*text != '\0') {
        if ((unsigned char)*text < 0x80) {
            width++;
            text++;
            continue;
        }
        if (utf8 == NULL)
            utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

        locale_t previous = uselocale(utf8);
        wchar_t character;
        int size = mbtowc(&character, text, strnlen(text, MB_CUR_MAX));
        width += size > 0 && wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;
        text += MAX(size, 1);
        uselocale(previous);
    }
    return width;
}

void
grid_print(const struct grid *grid, FILE *out)
{
    size_t *widths = arena_alloc(grid->arena, grid->columns, sizeof *widths);

    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t width = display_width(grid->cells.items[i]);

        widths[i % grid->columns] = MAX(widths[i % grid->columns], width);
    }

    terminal_restore();
    for (size_t i = 0; i < grid->cells.count; i++) {
        const char *cell = grid->cells.items[i];
        size_t column = i % grid->columns;

        paint(out, grid->colours.items[i], cell);
        if (column + 1 == grid->columns)
            (void)fputc('\n', out);
        else
            (void)fprintf(out, "%*s", (int)(widths[column] - display_width(cell) + GUTTER), "");
    }
}
