/*
 * Finds where this gateway may make cgroups, on v1, v2 or both at once.
 *
 * In each hierarchy that is the highest folder above the gateway's own cgroup that it may write:
 * the top for root, and the delegated folder for a user. A sandbox there is out of reach when a
 * service manager kills the gateway's cgroup.
 */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

enum controller {
    CONTROLLER_CPU = 1 << 0,
    CONTROLLER_MEMORY = 1 << 1,
    CONTROLLER_PIDS = 1 << 2,
    CONTROLLER_TRACKING = 1 << 3, /* a service manager finds its processes by this hierarchy */
};

struct hierarchy {
    const char *folder;
    bool unified;         /* v2 */
    unsigned controllers; /* those that a new cgroup in the folder can have */
};

#define MAX_HIERARCHIES 5

struct hierarchies {
    struct hierarchy items[MAX_HIERARCHIES];
    size_t count;
};

/*
 * Takes the text of /proc/self/mountinfo and /proc/self/cgroup. What it cannot read or use, it
 * passes over.
 */
struct hierarchies hierarchies_find(struct arena *, const char *mounts, const char *membership);

/*
 * The same for this process. If the process is alone in the v2 cgroup that was delegated to it, it
 * first moves down into a new one, since a cgroup with processes can give its children no limits.
 */
struct hierarchies hierarchies_of_host(struct arena *);

/* NULL if none has the controller. */
const struct hierarchy *hierarchies_with(const struct hierarchies *, enum controller);
