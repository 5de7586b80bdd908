/*
 * From a host and port to the items filed under patterns that match, at a cost that depends on the
 * host's length and not on how many patterns there are. A zeroed index is empty and ready.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct host_index {
    struct host_node *root;
};

typedef void host_visitor(const void *item, void *context);

/* `pattern`, which is not copied, comes from host_normalize_pattern, or is ** for every host. */
void host_index_add(struct host_index *, struct arena *, const char *pattern, uint16_t port,
                    const void *item);

/* Visits each match once, in no order. */
void host_index_visit(const struct host_index *, const char *host, uint16_t port, host_visitor *,
                      void *context);
