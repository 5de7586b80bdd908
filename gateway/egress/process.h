/* Starting a nacre-egress, and seeing it out, without blocking the loop. */
#pragma once

#include "base/error.h"

/*
 * Gives our end of its channel, which can be written at once. If the program cannot be run, that is
 * logged and the channel closes.
 */
struct egress_process *egress_process_start(int *channel, struct error *);

/* The channel has been closed. A process that does not end soon after that is killed. Takes NULL.
 */
void egress_process_end(struct egress_process *);
