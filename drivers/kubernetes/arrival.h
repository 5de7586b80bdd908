/* Waiting for a pod's sidecar to dial, and telling the user what holds it up. */
#pragma once

#include "drivers/kubernetes/api.h"

#define KUBE_MAX_START_MS 600000 /* an image may have to be pulled */
#define KUBE_MAX_CLAIM_MS 120000
#define KUBE_MAX_DIAL_MS 30000

/* Fails with ABORTED if the pod is gone, has ended, or is not going to run. */
int arrival_await(struct kube_client *, struct berth *, const char *id, struct driver_link *,
                  struct error *);
