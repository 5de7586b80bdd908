/* What an orchestrator and Prometheus ask of the gateway, on --health-port and --metrics-port. */
#pragma once

#include "config/gateway.h"

/* Opens the ports that are set. The gateway is not ready until monitor_started. */
int monitor_open(const struct gateway_config *, struct error *);
void monitor_started(void);
