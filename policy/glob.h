/*
 * Patterns for hosts, paths and values. A match costs at most the product of the two lengths.
 *
 *     *  ?     any characters, or one, but not the separator
 *     **       any characters; as a whole segment between slashes, also no segment at all
 *     [a-z]    one of these bytes, or with [!a-z] one of the others
 *     {a,b}    either pattern, neither of which has braces
 *     \x       x itself
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define GLOB_MAX_TEXT (16 * KIB)
#define GLOB_NO_SEPARATOR '\0'

/* Refuses an open bracket, a backslash at the end, and braces that hold no choice. */
int glob_check(const char *pattern, struct error *);

/* Whether it has a wildcard, a class or a choice. */
bool glob_is_pattern(const char *text);

bool glob_has_choice(const char *pattern);

/* Text longer than GLOB_MAX_TEXT matches nothing. */
bool glob_match(const char *pattern, const char *text, char separator);
