/* The rules of a .dockerignore file, as Docker reads them. Pure: no I/O. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

#define IGNORE_MAX_SIZE MIB

/* A zeroed one excludes nothing. */
struct ignore {
    struct ignore_rule *rules;
    size_t count;
};

/* An error starts with the line's number. */
int ignore_parse(struct ignore *, struct arena *, const char *text, struct error *);

/* Paths are relative to the context, with no "." or "..". */
bool ignore_excludes(const struct ignore *, const char *path);

/* Whether an exception might bring back something below an excluded folder. */
bool ignore_may_spare_below(const struct ignore *, const char *folder);
