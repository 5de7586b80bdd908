/*
 * Stops every process of the sandbox with SIGSTOP, and lets them go on. There may be no cgroup to
 * hand, and an engine's own pause would stop us too.
 *
 * A shell must not see its child stop, or it would make a background job of it. So a process is
 * stopped only once its parent has been, and continued before its parent. One that its user had
 * stopped already is left so.
 */
#pragma once

#include "base/error.h"

/* `done` is called once from the loop, unless a thaw comes first. Its error is NULL on success. */
void freezer_start(void (*done)(const struct error *));

/* Undoes a freeze, whether it is complete, under way or has failed. */
void freezer_thaw(void);
