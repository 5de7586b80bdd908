/*
 * A policy's paths as Landlock rulesets, with every right that both we and the kernel know of.
 *
 * A path that does not exist is passed over. The harmless devices are always allowed. Rules hang on
 * inodes, so /proc/self would name only the supervisor: it stands for /proc, read-only.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

struct access {
    struct strings read_only;
    struct strings read_write;
    const char *link_folder; /* never writable; or NULL */
};

/* 0 if the kernel has no Landlock, and then the rest must not be called. */
uint32_t landlock_abi(void);

/* These return a ruleset's descriptor. The second can read nothing that the first can write. */
int landlock_for_commands(const struct access *, struct error *);
int landlock_for_login(const struct access *, struct error *);

/* Confines the calling thread and what it starts. One system call: -1 leaves errno. */
int landlock_enter(int ruleset);
