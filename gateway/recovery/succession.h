/* Sandboxes that change hands: only those of a driver that is remote can. */
#pragma once

#include "gateway/sandbox/sandbox.h"

bool succession_is_possible(const struct sandbox *);

/* Claims this gateway's share of what the dead held and, while it drains, gives up what is idle. */
void succession_review(void);

/* For driver_settings: sends a sandbox that dials in on to its holder. */
const char *succession_route(void *context, const char *sandbox_id, struct arena *);
