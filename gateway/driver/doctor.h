/* The drivers' checks of their host, for `openshell doctor check`. */
#pragma once

#include "config/gateway.h"
#include "drivers/driver.h"
#include "nacre/doctor.pb-c.h"

void doctor_add_checks(CheckHostResponse *, struct arena *, const char *driver,
                       const struct driver_capabilities *);

/*
 * For a gateway that is not to start: probes its drivers in a folder that it then removes, and
 * writes a CheckHostResponse to stdout. It touches no port, database or sandbox.
 */
int doctor_report(const struct gateway_config *, struct error *);
