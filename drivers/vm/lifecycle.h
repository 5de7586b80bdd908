/* The vm driver's operations on one sandbox, as drivers/driver.h describes them. */
#pragma once

#include "drivers/driver.h"

int vm_admit(struct driver *, struct driver_job *, const struct driver_sandbox *, struct error *);
int vm_create(struct driver *, struct driver_job *, const struct driver_sandbox *, struct error *);
int vm_start(struct driver *, struct driver_job *, const struct driver_sandbox *,
             struct driver_link *, struct error *);
int vm_join(struct driver *, struct driver_job *, const struct driver_sandbox *,
            struct driver_link *, struct error *);
int vm_stop(struct driver *, struct driver_job *, const char *id, struct error *);
int vm_delete(struct driver *, struct driver_job *, const char *id, struct error *);
