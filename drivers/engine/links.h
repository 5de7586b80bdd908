/*
 * Symbolic links among the files of a container that is not running. `container` is its path in the
 * API, and `path` is absolute, with no link before its last name.
 */
#pragma once

#include "drivers/engine/api.h"

/* Returns whether there is a link at the path, or -1. */
int links_exist(struct engine_client *, const char *container, const char *path, struct error *);

/* The link's own text, in the job's arena. Only Docker can tell it. */
const char *links_read(struct engine_client *, const char *container, const char *path,
                       struct error *);
