/* Paths, judged by their text alone. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* A folder is within itself, and a final slash changes nothing. */
bool path_is_within(const char *path, const char *folder);
bool path_is_within_any(const char *path, const struct strings *folders);

/* Whether either is within the other. */
bool path_overlaps(const char *one, const char *other);

/* An absolute path without "." or spare slashes. NULL if it is relative or has "..". */
const char *path_tidy(struct arena *, const char *path);
