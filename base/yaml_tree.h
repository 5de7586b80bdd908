/*
 * One YAML document as a tree in an arena, for files that people write.
 *
 * The text is UTF-8, or UTF-16 with a byte order mark, with any kind of line end. Aliases and `<<`
 * merges are expanded, so a reader never meets them. Duplicate keys, keys that are not scalars, a
 * second document, NULs, tags outside the core schema and anything over a limit are refused.
 *
 * Every error is INVALID_ARGUMENT and reads "FILE:LINE: PATH: ...", as in
 * `policy.yaml:14: endpoints[0].port: "http" is not a whole number from 1 to 65535`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* All three hold for the tree with its aliases expanded. */
#define YAML_MAX_SIZE (4 * MIB)
#define YAML_MAX_NODES 250000
#define YAML_MAX_DEPTH 64

enum yaml_kind {
    YAML_NULL, /* nothing, or ~ or null without quotes */
    YAML_SCALAR,
    YAML_LIST,
    YAML_MAP,
};

struct yaml_node {
    enum yaml_kind kind;
    const char *file;
    size_t line; /* from 1 */

    const char *text; /* as written, for a scalar or a null; otherwise NULL */
    bool quoted;      /* in quotes, a block scalar or tagged !!str: text, whatever it looks like */

    /* A list's items or a map's values, in the file's order: for (n = first; n; n = n->next). */
    struct yaml_node *first;
    size_t count;

    struct yaml_node *parent;
    struct yaml_node *next;
    const char *key; /* if the parent is a map */
    size_t key_line;
};

/* `file` is the name for errors. Text without a document gives a YAML_NULL. */
const struct yaml_node *yaml_tree_parse(struct arena *, const char *file, const void *text,
                                        size_t size, struct error *);

/* The key's value. NULL if it is absent, or if `map` is NULL or no map. Walks the entries. */
const struct yaml_node *yaml_get(const struct yaml_node *map, const char *key);

/* Sets an error about this node, with its path as the error's field. Returns -1. */
int yaml_error(const struct yaml_node *, struct error *, const char *format, ...) PRINTF(3, 4);

/* A null passes for an empty list or map. */
int yaml_expect(const struct yaml_node *, enum yaml_kind, struct error *);

/* Any scalar, so that `name: 007` is the text 007. */
int yaml_text(const struct yaml_node *, const char **text, struct error *);

/* These two read a scalar whether or not it is quoted. `yes`, `no`, `on` and `off` are refused. */
int yaml_bool(const struct yaml_node *, bool *value, struct error *);
int yaml_number(const struct yaml_node *, uint64_t least, uint64_t most, uint64_t *value,
                struct error *);

/* Which of the words the scalar is. */
int yaml_choice(const struct yaml_node *, const char *const *words, size_t count, size_t *index,
                struct error *);

/* Refuses the key of `value`, naming the nearest known key, or else all of them. Returns -1. */
int yaml_unknown_key(const struct yaml_node *value, const char *const *known, size_t count,
                     struct error *);

/* Expects a map that has no keys but the known ones. */
int yaml_check_keys(const struct yaml_node *map, const char *const *known, size_t count,
                    struct error *);

/* For writers: whether some reader of YAML could take the text, without quotes, for something else.
 */
bool yaml_needs_quotes(const char *text);
