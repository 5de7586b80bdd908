/*
 * Paths inside a tree that a stranger made. The kernel resolves them as if `root` were "/", so no
 * link and no ".." leads out. Each call returns a descriptor, or -1 with errno.
 */
#pragma once

#include <sys/types.h>

int beneath_open(int root, const char *path, int flags);

/* Like `mkdir -p`, which here also makes the folder that a dangling link names. */
int beneath_make_folders(int root, const char *path, uid_t owner, gid_t group);
