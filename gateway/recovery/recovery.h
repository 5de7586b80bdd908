/* Takes up where an earlier gateway, or an engine that was away, left off. */
#pragma once

#include "gateway/driver/drivers.h"

/*
 * Loads the stored sandboxes, adopts those that run, finishes what was half done, and removes what
 * the drivers hold that no record wants. `settled` runs when that is over or has gone on too long
 * to keep callers waiting.
 */
int recovery_begin(void (*settled)(void *context), void *context, struct error *);

/* For drivers_open. */
void recovery_driver_changed(struct driver *, const char *sandbox_id);
