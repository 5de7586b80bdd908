/* Mounting by descriptor. Each call dies on failure. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

#define MOUNTS_WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define MOUNTS_READ_ONLY (MOUNTS_WRITABLE | MOUNT_ATTR_RDONLY)

/*
 * Returns a detached copy of the tree at `path`, with the attributes added to all its mounts.
 * `flags` is 0 or AT_RECURSIVE, for the mounts below it too.
 */
int mounts_copy(int directory, const char *path, unsigned flags, uint64_t attributes);

/* Attaches a detached tree at `path`, whose last part is not followed if it is a link. */
void mounts_attach(int tree, int directory, const char *path);

/* Copies, attaches and closes. */
void mounts_bind(int directory, const char *source, const char *target, unsigned flags,
                 uint64_t attributes);
