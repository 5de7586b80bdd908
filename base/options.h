/*
 * Command lines, read and explained from one table.
 *
 * Flags are --name VALUE, --name=VALUE, -n VALUE or -nVALUE, in any order among the operands.
 * Every flag may be repeated. All that follows "--" is the trailing command.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

/* A table of these ends with a row whose name is NULL. */
struct flag {
    const char *name;     /* without the dashes */
    char letter;          /* or 0 */
    const char *value;    /* as help shows it; NULL for a switch, "[N]" for an optional number */
    const char *variable; /* stands in when the flag is absent; or NULL */
    const char *help;     /* NULL keeps the flag out of the help */
};

struct options {
    struct strings operands;
    struct strings trailing;

    /* Side by side: each flag that was given, and its value ("" for none). */
    struct strings names;
    struct strings values;
};

/* `tables` ends with NULL. `argv` does not start with the program's name, and is not copied. */
int options_parse(struct options *, struct arena *, const struct flag *const *tables, int argc,
                  char *const *argv, struct error *);

/* The last value given, else that of the variable, else NULL. */
const char *options_get(const struct options *, const char *name);

bool options_has(const struct options *, const char *name);

/* Every value given, in order. */
struct strings options_all(const struct options *, struct arena *, const char *name);

void options_print_help(const struct flag *table, FILE *);
