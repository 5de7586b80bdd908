/*
 * Sandboxes as containers of Podman on this host, rootful or rootless. See drivers/engine/engine.h.
 * Containers are made through Podman's own API, since its copy of Docker's drops options silently.
 */
#pragma once

#include "drivers/driver.h"

extern const struct driver_type podman_driver;
