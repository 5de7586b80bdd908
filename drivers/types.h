/* The drivers that there are. */
#pragma once

#include "drivers/driver.h"

/* NULL, with an error that lists the drivers, if there is none of that name. */
const struct driver_type *driver_find(const char *name, struct error *);
