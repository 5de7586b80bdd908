/* Sandboxes as containers of a Docker engine on this host. See drivers/engine/engine.h. */
#pragma once

#include "drivers/driver.h"

extern const struct driver_type docker_driver;
