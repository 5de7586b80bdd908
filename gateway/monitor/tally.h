/* How many calls there have been, by method and status, and how long they took. On the loop. */
#pragma once

#include "gateway/rpc/rpc.h"

/* The method is a row of api_methods, or NULL for any that we do not serve. */
void tally_began(const struct rpc_method *);
void tally_ended(const struct rpc_method *, enum error_code, double seconds);

/* In Prometheus's text format. */
void tally_write(struct buffer *page);
