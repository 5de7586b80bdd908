/* The vm driver's snapshots, as drivers/driver.h describes them. Each is a copy of a disk. */
#pragma once

#include "drivers/driver.h"

int vm_snapshot(struct driver *, struct driver_job *, const struct driver_sandbox *,
                const struct driver_snapshot *, struct error *);
int vm_delete_snapshot(struct driver *, struct driver_job *, const char *id, struct error *);
int vm_list_snapshots(struct driver *, struct driver_job *, struct strings *ids, struct error *);
