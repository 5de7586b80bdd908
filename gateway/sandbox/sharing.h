/* Who may share which of the host's folders, and what a supervisor is told of them. */
#pragma once

#include "config/gateway.h"
#include "drivers/driver.h"
#include "nacre/link.pb-c.h"
#include "nacre/records.pb-c.h"

/* Blocks: for start-up. The configuration stays valid. */
int sharing_configure(const struct gateway_config *, struct error *);

/* Judges the annotation of a new sandbox, or adds the operator's if it has none. */
int sharing_accept(ObjectMeta *, bool is_admin, struct arena *, struct error *);

/* Fills in the placement's mounts. */
int sharing_place(const ObjectMeta *, struct driver_sandbox *, struct arena *, struct error *);

void sharing_add_orders(Link__Configure *, const struct driver_sandbox *,
                        const struct driver_link *, struct arena *);
