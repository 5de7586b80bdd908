#include "gateway/api/waiter.h"

#include "gateway/api/services.h"
#include "gateway/loop.h"

struct waiter {
    struct sandbox_observer observer;
    struct rpc_call *call;
    waiter_judge *judge;
    struct timer *timer;
    bool slow;
};

static void
notify(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    struct waiter *waiter = CONTAINER_OF(observer, struct waiter, observer);
    struct error error;

    waiter->slow = waiter->slow || news == SANDBOX_SLOW;
    if (news == SANDBOX_MOVED && sandbox_check_held(sandbox, &error) < 0)
        rpc_fail(waiter->call, &error);
    else if (news == SANDBOX_JOURNAL || !waiter->judge(waiter->call, sandbox, news, waiter->slow))
        return;

    sandbox_unobserve(observer);
    timer_free(waiter->timer);
    free(waiter);
}

static void
time_is_up(void *context)
{
    struct waiter *waiter = context;

    notify(&waiter->observer, waiter->observer.sandbox, SANDBOX_SLOW);
}

void
waiter_start(struct rpc_call *call, struct sandbox *sandbox, uint64_t patience_ms,
             waiter_judge *judge)
{
    struct waiter *waiter = xmalloc(sizeof(*waiter));

    *waiter = (struct waiter){ .observer.notify = notify, .call = call, .judge = judge };
    waiter->timer = timer_new(time_is_up, waiter);
    timer_start(waiter->timer, patience_ms);
    sandbox_observe(sandbox, &waiter->observer);
}

void
reply_with_sandbox(struct rpc_call *call, Sandbox *sandbox)
{
    SandboxResponse response = SANDBOX_RESPONSE__INIT;

    response.sandbox = sandbox;
    services_add_urls(call, &response);
    rpc_reply(call, &response);
}
