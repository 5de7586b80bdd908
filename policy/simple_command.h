/*
 * Tells whether a command is one program with its arguments and nothing more. Pure, and linear.
 *
 * It reads only the part of the shell's language on which sh, dash and bash agree: words, quotes
 * and backslashes. Whatever else it meets is not simple, so a mistake here can only hold a command.
 */
#pragma once

#include "base/arena.h"

struct simple_command {
    struct strings words; /* at least one, without their quotes */

    /* How many come before the first that a shell may expand, such as *.c, ~ or {a,b}. */
    size_t n_literal;
};

/* For a line of shell. */
bool simple_command_parse(const char *line, struct arena *, struct simple_command *);

/* For what execve would get, which is at least one word. It looks through `sh -c LINE`. */
bool simple_command_find(const char *const *arguments, size_t count, struct arena *,
                         struct simple_command *);

/* Whether it is `sh -s`, which does with its input what `sh -c` does with its line. */
bool simple_command_is_script_reader(const char *const *arguments, size_t count);

/* One line for people to read, which is inert on a terminal and which bash splits into these words.
 */
const char *simple_command_quote(const char *const *words, size_t count, struct arena *);
