#include "gateway/api/commit.h"

struct pending_reply {
    struct rpc_call *call;
    const void *message;
};

static void
committed(void *context, const struct error *error)
{
    const struct pending_reply *reply = context;

    if (error != NULL)
        rpc_fail(reply->call, error);
    else
        rpc_reply(reply->call, reply->message);
}

void
commit_and_reply(struct rpc_call *call, struct transaction *transaction, const void *reply)
{
    struct pending_reply *pending = arena_new(rpc_arena(call), struct pending_reply);

    *pending = (struct pending_reply){ call, wire_copy(reply, rpc_arena(call)) };
    transaction_commit(transaction, committed, pending);
}
