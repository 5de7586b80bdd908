/* Connections from the gateway to ports on the sandbox's loopback. */
#pragma once

#include "base/error.h"
#include "nacre/link.pb-c.h"

/* Unless this fails, the stream is answered later, with the socket or a Failure. */
int inbound_dial(uint64_t stream, const Link__Dial *, struct error *);

/* The link has gone, and the next one uses the same numbers for other streams. */
void inbound_cancel_all(void);
