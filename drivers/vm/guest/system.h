/* What a distribution's boot scripts would do. Call these in order. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/* Mounts /dev, /proc and /sys, loads the modules, and seeds the kernel's randomness. */
int system_prepare(struct arena *, struct error *);

/* Waits for the virtio-serial port of that number, and opens it without blocking. */
int system_open_port(const char *number, struct error *);

/*
 * As read(2), but gives 0 whenever the host is not connected. A new connection's bytes can overtake
 * the news of it, and whoever read them then could not answer.
 */
ssize_t system_read_port(int port, void *data, size_t size);
