/*
 * A thread that follows an engine's events and calls the settings' `changed`. When the engine is
 * away it tries again, at most EVENTS_MAX_RETRY_MS apart.
 */
#pragma once

#include "drivers/engine/engine.h"

#define EVENTS_MAX_RETRY_MS 2000

struct engine_watch *events_watch(struct engine *, struct error *);

/* A hung engine breaks no stream. This has the watch take it for away until it answers anew. */
void events_reconnect(struct engine_watch *);

/* Returns when the thread has ended, and frees the watch. */
void events_stop(struct engine_watch *);
