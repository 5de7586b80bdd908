/*
 * Finds a sandbox's first process again, from any later gateway.
 *
 * The process records its pid, its start time and the host's boot id. A pid alone may have passed
 * to a stranger; the three together name one process for ever.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum process_state {
    PROCESS_RUNNING,
    PROCESS_UNRECORDED, /* never started, or stopped */
    PROCESS_ENDED,
    PROCESS_OF_EARLIER_BOOT,
};

/* Records the calling process in the folder. /proc must still be the host's. */
int process_record(int folder, struct error *);

/* Returns the state, or -1. With PROCESS_RUNNING comes a pidfd, which the caller closes. */
int process_find(int folder, int *pidfd, struct error *);

bool process_has_ended(int pidfd, int timeout_ms);

/* Kills the recorded process if it runs, waits for its end, and removes the record. */
int process_end(int folder, struct error *);
