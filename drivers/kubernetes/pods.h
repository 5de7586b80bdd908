/* A sandbox's life: its claim lasts until it is deleted, its pod and Secret until it is stopped. */
#pragma once

#include "drivers/driver.h"

#define KUBE_MAX_REMOVAL_MS 60000

int pods_admit(struct driver *, struct driver_job *, const struct driver_sandbox *, struct error *);
int pods_create(struct driver *, struct driver_job *, const struct driver_sandbox *,
                struct error *);
int pods_start(struct driver *, struct driver_job *, const struct driver_sandbox *,
               struct driver_link *, struct error *);
int pods_join(struct driver *, struct driver_job *, const struct driver_sandbox *,
              struct driver_link *, struct error *);
int pods_stop(struct driver *, struct driver_job *, const char *id, struct error *);
int pods_delete(struct driver *, struct driver_job *, const char *id, struct error *);
int pods_list(struct driver *, struct driver_job *, struct strings *ids, struct error *);
