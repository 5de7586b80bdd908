/* Running out of memory: steering the kernel towards commands, and learning that it struck. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Takes the cgroup's memory.events (v2) or memory.oom_control (v1). Given -1, it looks where a
 * container has them. Comes before the supervisor closes itself to its own user.
 */
void oom_open(int events);

/* While this is on, a new process inherits the first place among the kernel's victims. */
void oom_prefer_children(bool on);

/* How many of the sandbox's processes were killed for memory so far. 0 if that is not known. */
uint64_t oom_kills(void);
