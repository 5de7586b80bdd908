/*
 * Output for people. Every text passed here is escaped, so it may come from a gateway or a sandbox.
 * Colour appears only on a terminal, and not under NO_COLOR. Write errors are reported at exit.
 */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"
#include "proto/map.h"
#include "proto/time.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_HEADING,
    STYLE_GOOD,
    STYLE_BUSY,
    STYLE_BAD,
};

/* The name that the program was started by, for commands that messages suggest. */
const char *output_program(void);

/* Part of a line, and a whole line. A newline in the text is escaped too. */
void output_text(FILE *, enum style, const char *format, ...) PRINTF(3, 4);
void output_line(FILE *, enum style, const char *format, ...) PRINTF(3, 4);

/* On stdout: a title and a blank line, then lines of "  Label: value". */
void output_heading(const char *title);
void output_field(const char *label, enum style, const char *format, ...) PRINTF(3, 4);

/* A titled block of such lines, unless the map is empty. */
void output_map(const char *title, struct map_entry *const *entries, size_t count);

/* A line with a tick. */
void output_done(FILE *, const char *format, ...) PRINTF(2, 3);

/* On stderr. These may have several lines, of which the later ones are indented. */
void output_warning(const char *format, ...) PRINTF(1, 2);
void output_error(const struct error *);

/* 2026-01-31 09:30:00, in UTC as OpenShell's CLI has it; "-" for NULL. */
const char *output_time(struct arena *, const Timestamp *);

/* Aligned columns, filled row by row. One without titles starts as { .arena, .columns }. */
struct grid {
    struct arena *arena;
    size_t columns;
    struct strings cells;
    struct strings colours;
};

/* `titles` has commas between them. */
struct grid grid_start(struct arena *, const char *titles);
void grid_add(struct grid *, enum style, const char *text);
void grid_print(const struct grid *, FILE *);
