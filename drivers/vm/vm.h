/*
 * The vm driver: each sandbox in a QEMU microvm with a kernel of its own and no network device.
 *
 *     gateway ── bridge ══ virtio-serial ══ nacre-guest ── link ── supervisor
 *
 * keeper/ is nacre-vm, which starts and confines QEMU, and guest/ is the machine's init.
 */
#pragma once

#include "drivers/driver.h"

extern const struct driver_type vm_driver;
