/*
 * Makes a request that carries a request_id happen at most once, across restarts.
 *
 * A receipt is stored before the handler runs and again with its reply. A retry by the same caller
 * gets that reply, waiting for it if need be; one of a request that was refused runs afresh. A
 * command's output is not kept, so its retry is told that it has run.
 */
#pragma once

#include "gateway/rpc/rpc.h"

#define RECEIPT_LIFETIME_MS (24 * 3600 * 1000)
#define RECEIPTS_MAX_BYTES (16 * MIB)

/* Blocks: for start-up. */
int receipts_load(struct error *);

/* The server's dispatch. A request with no id goes straight to its handler. */
rpc_handler receipts_dispatch;
