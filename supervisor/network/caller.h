/* Who made a system call, as /proc tells it. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

#define CALLER_MAX_ANCESTORS 64
#define CALLER_MAX_ANCESTRY (16 * KIB)

struct caller {
    pid_t pid;
    const char *binary;       /* "" if it cannot be told */
    struct strings ancestors; /* their binaries, the parent first, without PID 1 */
};

/* The answer is sound only if the thread is known afterwards to be still in its call. */
struct caller caller_identify(pid_t thread, struct arena *);

/* The number after `label` in a file of /proc/THREAD, in the given base, or -1. */
long caller_read_number(pid_t thread, const char *file, const char *label, int base);

/* Where a path leads, spelt as a caller's binary would be. "" if to itself, or nowhere. */
const char *caller_follow_link(const char *path, struct arena *);
