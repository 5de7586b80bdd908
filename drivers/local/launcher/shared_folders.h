/* The host's folders that a sandbox shares. Call these in order. Each dies on failure. */
#pragma once

#include <sys/types.h>

#include "base/mount_list.h"

struct shared_folders {
    struct mount_list list;
    int trees[MOUNT_LIST_MAX]; /* detached mounts */
};

/*
 * Takes a copy of each folder's mount. Root does so before it makes the namespaces, and the copy
 * shows the files of the folder's owner as those of the host's `uid` and `gid`. Anyone else does so
 * afterwards, and is the sandbox's user already.
 */
void shared_folders_take(struct shared_folders *, uid_t uid, gid_t gid);

/* Mounts at `target` the read-only tree that `root` is open on, with the destinations added. */
void shared_folders_widen(const struct shared_folders *, int root, const char *target);

/* Attaches the copies below the working folder, following no link. */
void shared_folders_attach(const struct shared_folders *);
