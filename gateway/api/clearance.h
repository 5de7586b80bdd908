/*
 * An exec call's wait for approval. The request outlives the call, so a caller that is turned away
 * meanwhile loses nothing by trying again.
 */
#pragma once

#include "gateway/oversight/hold.h"
#include "gateway/rpc/rpc.h"

/* The sandbox is Ready. The decision lasts until this returns. */
typedef void clearance_decided(void *context, struct sandbox *, const Approval *);

/* Takes the call, and on a later turn either fails it or gives it back through `decided`. */
void clearance_await(struct rpc_call *, struct sandbox *, const HeldCommand *, clearance_decided *,
                     void *context);

/* Fails every call that waits, for a gateway that is stopping. */
void clearance_dismiss_all(void);
