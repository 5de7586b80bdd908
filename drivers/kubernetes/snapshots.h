/*
 * A snapshot is a volume claim of its own, so every gateway of the cluster can use it. A
 * short-lived pod copies one claim to another with nacre-sidecar, which works on any storage class.
 */
#pragma once

#include "drivers/kubernetes/api.h"

/* These three are the operations of drivers/driver.h. */
int snapshots_take(struct driver *, struct driver_job *, const struct driver_sandbox *,
                   const struct driver_snapshot *, struct error *);
int snapshots_delete(struct driver *, struct driver_job *, const char *id, struct error *);
int snapshots_list(struct driver *, struct driver_job *, struct strings *ids, struct error *);

/* Makes the claim of a sandbox that comes from a snapshot, and fills it. It may be repeated. */
int snapshots_restore(struct kube_client *, const struct driver_sandbox *, struct error *);

/* Ends the pod, if there is one, that fills the claim of that sandbox or snapshot. */
int snapshots_end_copier(struct kube_client *, const char *id, struct error *);
