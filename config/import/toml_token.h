/* The words of TOML, for toml.c. Each reader starts at `next` and moves it past what it read. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct toml_reader {
    struct arena *arena;
    struct error *error;
    const char *file;

    /* The text ends with a NUL, and has no control characters but tabs and line feeds. */
    const char *next;
    size_t line;
};

/* Checks the characters, and copies the text with one kind of line end. */
int toml_start(struct toml_reader *, const void *text, size_t size);

/* Sets an error about the present line. Returns -1. */
int toml_fail(struct toml_reader *, const char *format, ...) PRINTF(2, 3);

/* Passes over spaces, and then over the word if that is what follows. */
bool toml_take(struct toml_reader *, const char *word);

/* Passes over spaces, comments and line ends. */
void toml_skip_lines(struct toml_reader *);

/* These return NULL after an error. The first reads one part of a dotted key. */
const char *toml_read_key(struct toml_reader *);
const char *toml_read_scalar(struct toml_reader *, bool *is_string);
