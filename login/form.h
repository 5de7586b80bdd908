/* Forms and queries: NAME=VALUE&..., with percent signs. Pure. */
#pragma once

#include "base/arena.h"

struct form_field {
    const char *name; /* NULL ends a list */
    const char *value;
};

/* Leaves out the fields whose value is NULL or "". */
const char *form_encode(struct arena *, const struct form_field *);
#define FORM(arena, ...) form_encode(arena, (const struct form_field[]){ __VA_ARGS__, { 0 } })

/* The first value of that name, or "". */
const char *form_value(struct arena *, const char *form, const char *name);
