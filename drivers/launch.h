/* Runs a helper program to its end: nacre-launcher, or a tool of the host's. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"

#define LAUNCH_MKFS "/sbin/mkfs.ext4"

/*
 * Runs `command`, whose first item is a path, in a session of its own, with no environment, with
 * `input` as its stdin and no other descriptor of ours. Returns when it has ended and all that it
 * started have let go of its output. Any output means failure, and becomes the error's message.
 */
int launch(const struct strings *command, int input, struct error *);

/* The same, but the program gets SIGTERM soon after `cancelled` is set. */
int launch_until(const struct strings *command, int input, const atomic_bool *cancelled,
                 struct error *);
