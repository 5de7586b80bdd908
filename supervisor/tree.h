/*
 * A command's tree: its first process and all that descend from it, wherever they move.
 *
 * Without a cgroup to hand, the tree is marked by its hard RLIMIT_LOCKS. Linux does not enforce
 * that limit, children inherit it, and the seccomp filter keeps them from changing it.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

struct tree {
    rlim_t tag;
    pid_t root; /* leads a process group; 0 once it has been reaped */
};

int tree_open(struct error *);

/* The next process that the spawner makes is the root of this tree. */
int tree_begin(struct tree *, struct error *);

/* Sends SIGKILL to all of it, and to nothing else. It does not wait for them to die. */
void tree_kill(const struct tree *);
