/*
 * What a supervisor does for itself in a Kubernetes pod, whose network it shares with the sidecar,
 * and whose image the gateway cannot ask about.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "nacre/link.pb-c.h"

/*
 * Enters a network of its own with only loopback, and fills the volume if it is new (seed.h). It
 * takes SYS_ADMIN, NET_ADMIN, FOWNER, SETFCAP and SETPCAP, and gives them up for good. There is one
 * thread.
 */
int pod_enter(const char *volume, struct error *);

bool pod_is_entered(void);

/* In a pod, puts in the image's ENV and WORKDIR, which are those that we were started with. */
void pod_describe_image(Link__Configure *);
