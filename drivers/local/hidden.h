/* Decides what to cover in the host's system folders, so that a sandbox sees nothing private. */
#pragma once

#include "base/arena.h"

/*
 * What to cover for each private path and for the user's home, which may be NULL: real paths, all
 * within the system folders.
 *
 * A cover on a file falls off when the file is replaced, as a renewed key is, and a missing file
 * takes none. So the folder around such a path is covered, unless all software shares that folder.
 */
struct strings hidden_paths(struct arena *, const struct strings *private_paths, const char *home);
