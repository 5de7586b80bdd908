/*
 * The guest's one sandbox. It is laid out as the local driver would, and made by nacre-launcher, so
 * all that holds for a local sandbox with an image holds here.
 */
#pragma once

#include "drivers/driver.h"

#define SANDBOX_FOLDER "/sandboxes/own"
#define SANDBOX_DISK SANDBOX_FOLDER "/files"

/* Mounts the two disks, and starts the supervisor under the limits, as a child of init. */
int sandbox_start(const struct driver_sandbox *, struct arena *, struct error *);

/* A new connection to the supervisor. It is the `connect` of bridge_serve. */
int sandbox_connect(void *unused, struct error *);

/* Returns 0 while the supervisor runs. Otherwise the error says what became of it. */
int sandbox_check(struct arena *, struct error *);
