/* Ends a call once what it changed is safe in the store. */
#pragma once

#include "gateway/rpc/rpc.h"
#include "gateway/store/collection.h"

/* Takes the transaction and copies the reply. If the store refuses, the call fails with why. */
void commit_and_reply(struct rpc_call *, struct transaction *, const void *reply);
