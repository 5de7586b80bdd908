/* The local driver's operations on one sandbox, as drivers/driver.h describes them. */
#pragma once

#include "drivers/driver.h"

int local_create(struct driver *, struct driver_job *, const struct driver_sandbox *,
                 struct error *);
int local_start(struct driver *, struct driver_job *, const struct driver_sandbox *,
                struct driver_link *, struct error *);
int local_join(struct driver *, struct driver_job *, const struct driver_sandbox *,
               struct driver_link *, struct error *);
int local_stop(struct driver *, struct driver_job *, const char *id, struct error *);
int local_delete(struct driver *, struct driver_job *, const char *id, struct error *);
int local_change_image(struct driver *, struct driver_job *, const struct driver_sandbox *,
                       struct error *);
int local_snapshot(struct driver *, struct driver_job *, const struct driver_sandbox *,
                   const struct driver_snapshot *, struct error *);
