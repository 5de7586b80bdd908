/*
 * A TOML 1.1 document, as the tree that a YAML file gives. Debian has parsers only for C++.
 *
 * A string is a scalar that is `quoted`. An integer's text is decimal, however it was written. A
 * boolean, float or date keeps its text, and a date is checked only for its shape. The text is
 * UTF-8, with or without a byte order mark. A NUL is refused, even as an escape.
 *
 * Every error is INVALID_ARGUMENT and starts with "FILE:LINE: ". None repeats a value.
 */
#pragma once

#include "base/yaml_tree.h"

#define TOML_MAX_SIZE MIB
#define TOML_MAX_NODES 4096
#define TOML_MAX_DEPTH 32

/* `file` is the name for errors. The root is always a map. */
const struct yaml_node *toml_parse(struct arena *, const char *file, const void *text, size_t size,
                                   struct error *);
