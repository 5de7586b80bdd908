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
    SandboxPhase phase; /* it ends if the sandbox leaves this */
    Intent next;
};

uint64_t
restart_pause_ms(uint32_t count)
{
    return count <= 1 ? 0 : MIN((uint64_t)FIRST_PAUSE_MS << MIN(count - 2, 32), MAX_PAUSE_MS);
}

static void
plan_next(SandboxRecord *record)
{
    record->restart_count++;
    record->restart_due_ms = clock_wall_ms() + (int64_t)restart_pause_ms(record->restart_count);
}

void
restart_plan(struct sandbox *sandbox)
{
    SandboxRecord *record = sandbox->record;
    SandboxRestartPolicy policy = record->spec->restart_policy;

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

    if (clock_wall_ms() - record->main_started_ms >= LASTING_RUN_MS)
        record->restart_count = 0;
    plan_next(record);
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
    struct pause *pause = CONTAINER_OF(observer, struct pause, observer);

    if (news == SANDBOX_GONE || sandbox->phase != pause->phase)
        end_pause(pause);
}

static void
go_on(void *context)
{
    struct pause *pause = context;
    struct sandbox *sandbox = pause->observer.sandbox;
    Intent next = pause->next;
    struct error ignored;

    end_pause(pause);
    if (restart_is_planned(sandbox->record) && step_request(sandbox, next, &ignored) == 0 &&
        next == INTENT__RUN)
        audit_note("StartSandbox", sandbox, "reason=its restart policy");
}

static void
begin_pause(struct sandbox *sandbox, Intent next)
{
    struct pause *pause = xmalloc(sizeof(*pause));
    int64_t left_ms = sandbox->record->restart_due_ms - clock_wall_ms();

    *pause = (struct pause){ { .notify = notify }, timer_new(go_on, pause), sandbox->phase, next };
    timer_start(pause->timer, (uint64_t)MAX(0, MIN(left_ms, MAX_PAUSE_MS)));
    sandbox_observe(sandbox, &pause->observer);
}

void
restart_await(struct sandbox *sandbox)
{
    step_enter(sandbox, PHASE(STARTING), "RestartPending");
    begin_pause(sandbox, INTENT__RUN);
}

void
restart_postpone(struct sandbox *sandbox, Intent refused)
{
    plan_next(sandbox->record);
    begin_pause(sandbox, refused);
}
