/*
 * Where in a policy something is wrong or loose. Places form a chain on the stack, which becomes a
 * path, and a line if the policy came from a file, only when there is something to say.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define PLACE_MAX_WARNINGS 100

struct review {
    struct arena *arena;
    const struct yaml_node *document; /* or NULL */
    struct strings *warnings;         /* or NULL */
    struct error *error;
};

struct place {
    const struct review *review;
    const struct place *parent; /* NULL for the policy as a whole */
    const char *key;            /* NULL for an item of a list */
    size_t index;
};

#define PLACE_ROOT(review) (&(const struct place){ review, NULL, NULL, 0 })
#define PLACE_KEY(parent, key) (&(const struct place){ (parent)->review, parent, key, 0 })
#define PLACE_ITEM(parent, index) (&(const struct place){ (parent)->review, parent, NULL, index })

/* Sets the review's error and returns -1. */
int place_refuse(const struct place *, const char *format, ...) PRINTF(2, 3);

void place_warn(const struct place *, const char *format, ...) PRINTF(2, 3);
