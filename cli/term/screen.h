/* The terminal as a grid of cells and a source of keys. Nothing else knows of ncurses. */
#pragma once

#include <stdbool.h>

#include "cli/output.h"

/* A key is one of these, or else the character typed. */
enum key {
    KEYS_NONE = -1,
    KEYS_UP = 0x110000,
    KEYS_DOWN,
    KEYS_PAGE_UP,
    KEYS_PAGE_DOWN,
    KEYS_HOME,
    KEYS_END,
    KEYS_BACK_TAB,
    KEYS_OTHER,
};

struct area {
    int top, left, height, width;
};

/* A place on a row, which writing moves to the right. Nothing is written at or past `end`. */
struct pen {
    int row, column, end;
    bool is_reversed;
};

/* Until screen_close, a signal that ends the program gives the terminal back too. */
int screen_open(bool is_light, struct error *);
void screen_close(void);

/* Takes the terminal's size anew, and has the next frame drawn from nothing. */
void screen_reset(void);

/* A frame starts blank, and is shown at its end. Only what differs from the last is sent. */
struct area screen_begin(void);
void screen_end(void);

/* Any text may be written: see cells_visible. What does not fit ends in "…". */
void screen_write(struct pen *, enum style, const char *text);

/* Repeats a character of one cell up to a column. */
void screen_fill(struct pen *, enum style, const char *character, int column);

/* Does not wait. */
int screen_key(void);
