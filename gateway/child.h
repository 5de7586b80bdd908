/* Starting one of the gateway's helper programs, and seeing it out, without blocking the loop. */
#pragma once

#include "base/error.h"

/* The child has a socket for each channel, at the descriptors from this one up. */
#define CHILD_FIRST_FD 3

/*
 * `program` is a constant, the name of a file beside the gateway's own. Gives our ends of at most
 * FRAME_MAX_FDS channels, which can be written at once. If the program cannot be run, that is
 * logged and they close.
 */
struct child *child_start(const char *program, int *channels, size_t count, struct error *);

/* The channels have been closed. A child that does not end soon after is killed. Takes NULL. */
void child_end(struct child *);

/* Blocks. For a gateway that is about to exec, which would leave them as zombies. */
void child_kill_all(void);
