/* Files in the test's folder. Paths are relative to it, and missing parents are made. */
#pragma once

#include "base/arena.h"

/* The results live until the program ends. */
extern struct arena test_arena;

const char *tree_path(const char *path);
void tree_write(const char *path, const char *text);

/* "(missing)" if it cannot be read. */
const char *tree_read(const char *path);
