/* The sandbox's view of files. */
#pragma once

#include "drivers/local/launcher/shared_folders.h"

struct root_plan {
    const char *image;         /* the unpacked folder, or NULL for the host's system folders */
    struct strings hidden;     /* the host's paths that must not show */
    const char *shared_memory; /* the size of /dev/shm, in bytes */
    struct shared_folders folders;
};

/*
 * Builds the root and makes it the only tree in the namespace, or dies. It starts in the sandbox's
 * folder with the gateway's access to files, and ends in / as the sandbox's user.
 */
void root_enter(const struct root_plan *);

/* Mounts the pid namespace's own /proc at the path, or dies. */
void root_mount_proc(const char *path);
