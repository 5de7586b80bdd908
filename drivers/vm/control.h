/*
 * The driver's end of a machine's control port. See drivers/vm/layout.h. These fail with ABORTED if
 * the machine has ended, DEADLINE_EXCEEDED if it stays silent, or CANCELLED with the job.
 */
#pragma once

#include "drivers/driver.h"
#include "drivers/vm/layout.h"

/* The port takes one connection at a time. */
int control_connect(int folder, struct error *);

/* Sends a request, and waits for its answer. */
int control_ask(int port, const struct driver_job *, enum control_action, int timeout_ms,
                struct error *);

/* Both, on a connection that is then closed. */
int control_call(int folder, const struct driver_job *, enum control_action, int timeout_ms,
                 struct error *);
