/*
 * The operation that a GraphQL document would run, as far as rules can be about it.
 *
 * Only the root of a selection is parsed; below it, brackets must merely pair. What servers are
 * known to read in more than one way is refused: two definitions of one name, a comment that only
 * some would end, and a block string whose end depends on the reader.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define GRAPHQL_MAX_DEPTH 128
#define GRAPHQL_MAX_NAME_LENGTH 1024
#define GRAPHQL_MAX_NAMES 4096 /* definitions, and the fields and spreads at their roots */

struct graphql_operation {
    const char *type;      /* query, mutation or subscription */
    const char *name;      /* or "" */
    struct strings fields; /* at the root, through fragments, and never by their aliases */
};

/* `name` may be "" if the document has one operation. Errors quote only names. */
int graphql_read(struct arena *, const char *document, const char *name, struct graphql_operation *,
                 struct error *);
