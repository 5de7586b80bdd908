/* What the cluster lets this gateway do, told to the operator. */
#pragma once

#include "drivers/driver.h"

void kube_probe(struct driver *, struct driver_job *, struct driver_capabilities *);
