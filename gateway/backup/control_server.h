/* The gateway's end of control.h. */
#pragma once

#include "config/gateway.h"

#define CONTROL_MAX_CONNECTIONS 16

/* For a gateway that has begun to serve. A failure is only logged. */
void control_server_open(const struct gateway_config *, void (*restart)(void));
