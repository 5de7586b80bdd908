/*
 * The one watch on this gateway's pods, on a thread of its own. It keeps no copy of them: it only
 * tells the gateway, and any job that waits, which sandbox is worth a look.
 */
#pragma once

#include "drivers/kubernetes/state.h"

#define KUBE_MAX_EVENT (4 * MIB)

int kube_watch_start(struct kubernetes *, struct error *);

/* It may not have been started. */
void kube_watch_stop(struct kubernetes *);
