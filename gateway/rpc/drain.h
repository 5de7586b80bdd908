/*
 * The wait, before the gateway stops, for commands and file transfers. Other calls are not waited
 * for: a watch or a tunnel has no end, and the next start finishes what the rest had begun.
 */
#pragma once

#include <stdbool.h>

#include "gateway/loop.h"

/* Around such a call, or work of the gateway's own that the next start could not finish. */
void drain_hold(void);
void drain_release(void);

/* Takes no more calls. Runs `done` once, when the last has ended or the time is up. */
void drain_begin(uint64_t limit_ms, loop_callback *done);

/* Gives up waiting. */
void drain_cut_short(void);

bool drain_has_begun(void);
