#include "gateway/gate/dispatch.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/cluster/replicas.h"
#include "gateway/gate/gate.h"
#include "gateway/loop.h"
#include "gateway/rpc/relay.h"
#include "gateway/store/store.h"

/* Calls wait only while a gateway is failing or starting, and then for one of many things. */
#define RETRY_MS 20

struct waiting {
    struct rpc_call *call;
    const void *request;
    int64_t deadline_ms;
    struct timer *timer;
};

static bool
refuse(struct rpc_call *call, const char *why)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "%s", why);
    rpc_fail(call, &error);
    return true;
}

/* Returns false if the call should wait. */
static bool
try_dispatch(struct rpc_call *call, const void *request, bool is_last_try)
{
    const char *name = rpc_method(call)->locate(call, request);

    if (name == NULL || text_equal(name, store_gateway())) {
        gate_dispatch(call, request);
        return true;
    }
    if (text_empty(name))
        return is_last_try && refuse(call, "the sandbox is moving to another gateway; try again");

    const ReplicaRecord *replica = replica_get(name);
    if (replica == NULL)
        return refuse(call, "the gateway on whose host this is kept is down; try again once it is "
                            "back, with the same state folder");
    if (rpc_caller(call)->is_relayed)
        return refuse(call, "the call was relayed to the wrong gateway; try again, and if this "
                            "lasts check each gateway's --peer-host");

    if (relay_is_ready(replica->address)) {
        relay_call(call, replica->address);
        return true;
    }
    return is_last_try &&
           refuse(call, arena_printf(rpc_arena(call),
                                     "cannot reach the gateway at %s, which must serve this call; "
                                     "unless it is stopping, check its --peer-host, --bind-address "
                                     "and certificate",
                                     replica->address));
}

static void
retry(void *context)
{
    struct waiting *waiting = context;

    if (rpc_is_cancelled(waiting->call)) {
        rpc_fail(waiting->call, &rpc_caller_gone);
    } else if (!try_dispatch(waiting->call, waiting->request,
                             clock_steady_ms() >= waiting->deadline_ms)) {
        timer_start(waiting->timer, RETRY_MS);
        return;
    }
    timer_free(waiting->timer);
    free(waiting);
}

void
cluster_dispatch(struct rpc_call *call, const void *request)
{
    if (rpc_method(call)->locate == NULL) {
        gate_dispatch(call, request);
    } else if (!try_dispatch(call, request, false)) {
        struct waiting *waiting = xmalloc(sizeof(*waiting));

        *waiting = (struct waiting){ call, request, clock_steady_ms() + DISPATCH_PATIENCE_MS,
                                     timer_new(retry, waiting) };
        timer_start(waiting->timer, RETRY_MS);
    }
}
