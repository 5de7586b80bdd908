#pragma once

#include "drivers/driver.h"

/* The `probe` of drivers/driver.h. */
void vm_probe(struct driver *, struct driver_job *, struct driver_capabilities *);
