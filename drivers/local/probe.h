/* Tries what the local driver needs of the host, for `openshell doctor check`. */
#pragma once

#include "drivers/driver.h"

void local_probe(struct driver *, struct driver_job *, struct driver_capabilities *);
