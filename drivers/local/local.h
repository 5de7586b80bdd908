/*
 * The driver that needs no engine, no image and no root: a sandbox is a set of namespaces, which
 * nacre-launcher makes. All that is known of a sandbox is in its folder (layout.h), so a gateway
 * that starts afresh knows as much as the one that was killed.
 */
#pragma once

#include "drivers/driver.h"

extern const struct driver_type local_driver;
