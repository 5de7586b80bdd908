#include "gateway/lifecycle/restart.h"

#include "base/clock.h"
#include "gateway/audit/entry.h"
#include "gateway/lifecycle/steps.h"
#include "gateway/loop.h"

#define POLICY(name) SANDBOX_RESTART_POLICY__SANDBOX_RESTART_POLICY_##name

#define FIRST_PAUSE_MS 1000
#define MAX_PAUSE_MS 180000

/* A run of this length ends a series of restarts. */
#define LASTING_RUN_MS 10000

struct pause {
    struct sandbox_observer observer;
    struct timer *timer;
};

uint64_t
restart_pause_ms(uint32_t count)
{
    return count <= 1 ? 0 : MIN((uint64_t)FIRST_PAUSE_MS << MIN(count - 2, 32), MAX_PAUSE_MS);
}

void
restart_plan(struct sandbox *sandbox)
{
    SandboxRecord *record = sandbox->record;
    SandboxRestartPolicy policy = record->spec->restart_policy;
    int64_t now_ms = clock_wall_ms();

    record->restart_due_ms = 0;
    if (policy != POLICY(ALWAYS) && (policy != POLICY(ON_FAILURE) || record->main_exit_code == 0))
        return;

    /* Or an approver who has said no would be asked for ever. */
    if (sandbox->lifecycle->main_refused)
        return;

    /* A stop has come first, and is to leave it Stopped. */
    if (record->intent != INTENT__RUN) {
        record->main_exited = false;
        return;
    }

    if (now_ms - record->main_started_ms >= LASTING_RUN_MS)
        record->restart_count = 0;
    record->restart_count++;
    record->restart_due_ms = now_ms + (int64_t)restart_pause_ms(record->restart_count);
}

bool
restart_is_planned(const SandboxRecord *record)
{
    return record->restart_due_ms != 0;
}

void
restart_forget(SandboxRecord *record)
{
    /* That exit was not the sandbox's end, so a stop leaves it Stopped. */
    if (restart_is_planned(record))
        record->main_exited = false;
    record->restart_due_ms = 0;
}

static void
end_pause(struct pause *pause)
{
    sandbox_unobserve(&pause->observer);
    timer_free(pause->timer);
    free(pause);
}

static void
notify(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    if (news == SANDBOX_GONE || sandbox->phase != PHASE(STARTING))
        end_pause(CONTAINER_OF(observer, struct pause, observer));
}

static void
start(void *context)
{
    struct pause *pause = context;
    struct sandbox *sandbox = pause->observer.sandbox;
    struct error ignored;

    end_pause(pause);
    if (restart_is_planned(sandbox->record) && step_request(sandbox, INTENT__RUN, &ignored) == 0)
        audit_note("StartSandbox", sandbox, "reason=its restart policy");
}

void
restart_await(struct sandbox *sandbox)
{
    struct pause *pause = xcalloc(1, sizeof(*pause));
    int64_t left_ms = sandbox->record->restart_due_ms - clock_wall_ms();

    step_enter(sandbox, PHASE(STARTING), "RestartPending");
    pause->observer.notify = notify;
    pause->timer = timer_new(start, pause);
    timer_start(pause->timer, (uint64_t)MAX(0, MIN(left_ms, MAX_PAUSE_MS)));
    sandbox_observe(sandbox, &pause->observer);
}
