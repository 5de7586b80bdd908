/* What every call passes between TLS and its handler: who it is, its rate, and its role. */
#pragma once

#include "certs/certs.h"
#include "config/gateway.h"
#include "gateway/rpc/rpc.h"

/* Blocks: for start-up. The store is open, and the configuration stays valid. */
int gate_open(const struct gateway_config *, struct error *);

/* For rpc_settings. */
int gate_admit(const struct certs_identity *, const struct rpc_method *, struct rpc_caller *,
               struct arena *, struct error *);
rpc_handler gate_dispatch;
