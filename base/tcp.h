/* TCP listeners. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Returns a non-blocking listener on an IP address, whose connections inherit TCP_NODELAY. A port
 * of 0 is replaced with the one that the kernel picks.
 */
int tcp_listen(const char *address, uint16_t *port, struct error *);
