/* Asks every driver what works on this host. Calls that overlap share one round of asking. */
#pragma once

#include "gateway/driver/drivers.h"
#include "gateway/rpc/rpc.h"

/* `found` has an entry for each driver, in order, and lasts until the callback returns. */
typedef void probe_answer(struct rpc_call *, const struct driver_capabilities *found);

void probe_drivers(struct rpc_call *, probe_answer *);
