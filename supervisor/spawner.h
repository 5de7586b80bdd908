/*
 * The spawner is the one confined thread, and every process of the sandbox descends from it. So
 * they share one Landlock domain, in which a later command can signal an earlier one's server, and
 * none of them pays for loading a filter. Being a thread of PID 1, it cannot be killed from inside.
 *
 * The main thread stays outside the domain. It waits while the spawner works, so the two never
 * run at once and share their memory without locks.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Starts the thread under the Landlock ruleset, unless that is -1, and the seccomp filter.
 * Returns the filter's listener.
 */
int spawner_start(int ruleset, bool writes_to_host, struct error *);

/*
 * Runs `child` in a new confined process that borrows our memory, as after vfork: it may make
 * system calls and store results, but not allocate. What it returns is its exit status.
 * Returns the pid once the child has called execve or ended, or -1 with errno.
 */
pid_t spawner_vfork(int (*child)(void *), void *context);

/*
 * The same with a copy of our memory, for a child that runs on without execve. Like us it is not
 * dumpable, so commands cannot look into it. Returns at once.
 */
pid_t spawner_fork(int (*child)(void *), void *context);
