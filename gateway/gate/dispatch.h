/* Gets each call to the gateway that its locator names, and waits a while if there is none. */
#pragma once

#include "gateway/rpc/rpc.h"

#define DISPATCH_PATIENCE_MS 10000

/* For rpc_settings, where the store is shared. A call that stays here goes on to gate_dispatch. */
rpc_handler cluster_dispatch;
