/* What the gateway's operator has chosen for every sandbox's egress. */
#pragma once

#include "base/arena.h"
#include "nacre/egress.pb-c.h"

void operator_set_idle_seconds(uint32_t);

/* Fills in `idle_ms`, and `operator` from the gateway's own environment. */
void operator_configure(Egress__Configure *, struct arena *);
