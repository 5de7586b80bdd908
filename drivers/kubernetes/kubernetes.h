/* The kubernetes driver: a sandbox is a pod, with a claim for its files and a Secret for its key.
 */
#pragma once

#include "drivers/driver.h"

extern const struct driver_type kubernetes_driver;
