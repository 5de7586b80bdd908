/* What a user of OpenShell may have set up and the gateway does not read. */
#pragma once

#include "config/gateway.h"

/*
 * Logs a warning for each OPENSHELL_ variable that neither the gateway nor a client knows, and for
 * a gateway.toml in the place where OpenShell finds it unasked.
 */
void unread_warn(const struct gateway_config *);
