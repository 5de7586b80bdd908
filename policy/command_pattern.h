/*
 * Patterns for simple commands, such as `git log *`. Pure.
 *
 * Spaces part the words of a pattern, and each is a glob (glob.h) for one word of the command, with
 * the slash as its separator. A last word that is `*` stands for any further words, or none.
 * No other wildcard stands for an option, or for `..` in a path.
 */
#pragma once

#include "base/error.h"

#define COMMAND_PATTERN_MAX_COUNT 64
#define COMMAND_PATTERN_MAX_LENGTH 256

int command_patterns_check(const char *const *patterns, size_t count, struct error *);

/* The first pattern that the command matches, or NULL. One that is not simple matches none. */
const char *command_patterns_match(const char *const *patterns, size_t count,
                                   const char *const *arguments, size_t n_arguments);
