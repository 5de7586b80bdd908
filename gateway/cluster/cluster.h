/*
 * Several gateways on one database, serving as one.
 *
 * Each has every sandbox in memory, but one holds it: that one's name is in the sandbox's row. The
 * others keep a mirror (lifecycle/mirror.h), and relay calls to the holder (gate/dispatch.h). A
 * sandbox changes hands (recovery/succession.h) by a write to its row, which the store refuses if
 * it crosses another.
 */
#pragma once

#include "config/gateway.h"

/* Blocks: for start-up. Opens a shared database, under the name kept in the state folder. */
int cluster_open_store(const struct gateway_config *, struct error *);

/*
 * Blocks: for start-up, once the drivers are open. Does nothing unless the store is shared.
 * `called` is as for replicas_join.
 */
int cluster_join(const struct gateway_config *, int port, void (*called)(void), struct error *);
