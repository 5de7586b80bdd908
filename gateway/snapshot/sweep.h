/*
 * Removes the snapshots that nothing wants from the drivers. One is wanted while it is being made,
 * while the catalogue has it, and while a sandbox has yet to get its files or builds on them.
 *
 * So whatever a kill interrupts, there is nothing to finish but this. A failure is only logged,
 * and the next sweep of the driver tries again.
 */
#pragma once

#include "gateway/loop.h"
#include "gateway/sandbox/sandbox.h"

/* It looks on a later turn of the loop. `done` may be NULL, and so may a missing driver. */
void sweep_snapshot(struct driver *, const char *id, loop_callback *done, void *context);

/* The same, whether or not the catalogue has it: for when the disk is too full to say so first. */
void sweep_listed_snapshot(struct driver *, const char *id, loop_callback *done, void *context);

/* Between these, one that nothing else wants is kept. They nest, and neither sweeps. */
void sweep_spare(const char *id);
void sweep_spare_no_more(const char *id);

/* The one that the sandbox came from, if any: for when it has got its files, and when it goes. */
void sweep_origin(const struct sandbox *);

/* All that the driver has. */
void sweep_driver(struct driver *);
