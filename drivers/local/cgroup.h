/*
 * A sandbox's cgroups, each named nacre-ID. They exist while it runs, and are listed in its folder
 * before they are made, so that any later gateway can remove them.
 */
#pragma once

#include "drivers/driver.h"
#include "drivers/local/hierarchies.h"

#define CGROUP_MIN_MEMORY (8 * MIB)
#define CGROUP_MAX_MILLICORES 100000000

#define CGROUP_REMEDY                                                                 \
    "run the gateway as root, or in a delegated cgroup: `systemd-run --user --scope " \
    "openshell-gateway`, with `Delegate=cpu memory pids` set for user@.service"

/* Refuses a cpu or memory limit that cannot be enforced here. */
int cgroup_admit(const struct hierarchies *, const struct driver_sandbox *, struct error *);

/* Makes the cgroups, sets the limits, and adds the flags that tell the launcher of them. */
int cgroup_make(const struct hierarchies *, const struct driver_sandbox *, int folder,
                struct arena *, struct strings *command, struct error *);

/* Whether the kernel has killed any of the sandbox's processes for want of memory. */
bool cgroup_ran_out_of_memory(int folder);

/* The sandbox's processes must have ended. */
int cgroup_remove(int folder, struct error *);
