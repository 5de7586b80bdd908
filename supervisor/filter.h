/*
 * The commands' seccomp filter. With no capabilities they are refused most that is dangerous
 * already. This refuses the rest: ways to get capabilities back, parts of the kernel that are
 * open to anyone and often at fault, and what one process may do to another of the same user.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Binds the calling thread and what it starts, none of which can then act on PID 1 or on it.
 * Returns the listener on which their calls of connect wait (network/call.h). With
 * `writes_to_host` they cannot make a program that would run there as a shared folder's owner.
 */
int filter_enter(bool writes_to_host, struct error *);
