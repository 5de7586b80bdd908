/*
 * The link port, which sidecars dial. A connection that proves to be a sandbox's is sent on to the
 * gateway that holds the sandbox, or parked for a job here (berths.h).
 */
#pragma once

#include "drivers/kubernetes/state.h"

/* Connections that are not yet parked: each has a thread. More than these wait in the backlog. */
#define DOCK_MAX_ARRIVALS 128
#define DOCK_MAX_PER_ADDRESS 16 /* more than these are closed */
#define DOCK_HANDSHAKE_MS 5000

/* Sets the driver's link address. */
int dock_open(struct kubernetes *, struct error *);

/* It may not have been opened. */
void dock_close(struct kubernetes *);
