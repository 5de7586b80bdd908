#include "gateway/rpc/drain.h"

#include "base/log.h"
#include "gateway/rpc/linger.h"
#include "gateway/rpc/server.h"

/* For the last call's last bytes to reach the kernel, before the connection is broken. */
#define LINGER_MS 250

static struct {
    size_t open_calls;
    struct timer *timer;
    loop_callback *done; /* NULL unless we are waiting */
} drain;

void
drain_hold(void)
{
    drain.open_calls++;
}

void
drain_release(void)
{
    if (--drain.open_calls == 0 && drain.done != NULL)
        timer_start(drain.timer, LINGER_MS);
}

static void
end_drain(UNUSED void *context)
{
    if (drain.open_calls > 0)
        log_warn("cutting off commands and file transfers: %zu", drain.open_calls);
    take_pointer (&drain.done)(NULL);
}

void
drain_begin(uint64_t limit_ms, loop_callback *done)
{
    bool waits = drain.open_calls > 0 && limit_ms > 0;

    /* A call that has ended may still have bytes in the kernel. */
    if (limit_ms > 0)
        linger_begin();
    if (waits)
        log_info("draining: waiting up to %g s for commands and file transfers: %zu",
                 (double)limit_ms / 1000, drain.open_calls);

    rpc_server_stop_accepting();
    drain.done = done;
    drain.timer = timer_new(end_drain, NULL);
    timer_start(drain.timer, waits ? limit_ms : 0);
}

void
drain_cut_short(void)
{
    if (drain.done != NULL)
        timer_start(drain.timer, 0);
}

bool
drain_has_begun(void)
{
    return drain.timer != NULL;
}
