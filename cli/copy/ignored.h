/*
 * What an upload leaves out: `.git`, and all that git ignores.
 *
 * Git itself is asked, once for each repository in the tree, because only it knows all the rules
 * and which files are tracked in spite of them. If it cannot answer, the upload fails rather than
 * send what may be secret.
 */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/table.h"

struct ignored {
    const char *source;
    bool applies;
    struct table paths;
};

/* A folder that git would leave out whole was asked for by name, so nothing in it is ignored. */
int ignored_open(struct ignored *, const char *source, struct error *);
void ignored_free(struct ignored *);

/* Returns 1, 0 or -1. `path` is relative to the source; ask of a folder before what it holds. */
int ignored_covers(struct ignored *, const char *path, bool is_folder, struct error *);
