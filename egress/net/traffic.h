/* Notices when all of the sandbox's connections have fallen silent, and when one speaks again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it at most once. `changed` may be called from within a stream, so it must touch none. */
void traffic_watch(int64_t quiet_ms, void (*changed)(bool is_quiet));

/* A connection has begun or ended, or bytes have moved on one. */
void traffic_note(void);
