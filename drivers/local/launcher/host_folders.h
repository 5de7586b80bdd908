/* What a sandbox without an image sees of the host. Each call dies on failure. */
#pragma once

#include "base/arena.h"

/*
 * Covers each path with an empty file or folder, in this mount namespace. `root` is open on the
 * shared root. Takes the gateway's access to files.
 */
void host_folders_hide(const struct strings *paths, int root);

/* Mounts the system folders read-only below the working folder. */
void host_folders_mount(void);
