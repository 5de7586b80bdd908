/* HTTP towards servers: an upstream's exchanges go out, and their responses come in. */
#pragma once

#include "egress/upstream.h"

bool back_http1_step(struct upstream *);

void back_http2_open(struct upstream *);
bool back_http2_step(struct upstream *);
void back_http2_close(struct upstream *); /* even if it was never opened */

/* Resets the exchange's stream, if it has one. */
void back_http2_cancel(struct upstream *, const struct exchange *);
