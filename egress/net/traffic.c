#include "egress/net/traffic.h"

#include "base/macros.h"
#include "egress/net/loop.h"

static struct {
    struct task *task;
    void (*changed)(bool is_quiet);
    int64_t quiet_ms;
    int64_t last_ms;
    bool is_quiet;
} traffic;

static void
tell_if_quiet(UNUSED void *context)
{
    traffic.is_quiet = task_due(traffic.task, traffic.last_ms + traffic.quiet_ms);
    if (traffic.is_quiet)
        traffic.changed(true);
}

void
traffic_watch(int64_t quiet_ms, void (*changed)(bool is_quiet))
{
    traffic.task = task_new(tell_if_quiet, NULL);
    traffic.changed = changed;
    traffic.quiet_ms = quiet_ms;
    traffic.last_ms = loop_now();
    task_wake(traffic.task);
}

void
traffic_note(void)
{
    traffic.last_ms = loop_now();
    if (traffic.is_quiet) {
        traffic.is_quiet = false;
        traffic.changed(false);
        task_wake(traffic.task);
    }
}
