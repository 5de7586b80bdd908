/*
 * A line on stderr that says what we are waiting for. It appears only on a terminal, and only once
 * the wait is long enough to notice. Other output (cli/output.h) erases it.
 */
#pragma once

#include <stdint.h>

#include "base/macros.h"

/* A loop that waits should call progress_show at least this often. */
#define PROGRESS_TICK_MS 100

/* A zeroed one is ready. */
struct progress {
    int64_t started_ms;
    int64_t drawn_ms;
};

#define cleanup_progress CLEANUP(progress_end)

/* Cheap enough to call for every message. The text is escaped. */
void progress_show(struct progress *, const char *format, ...) PRINTF(2, 3);

void progress_end(struct progress *);
