#include "gateway/lifecycle/sleep.h"

#include "base/clock.h"
#include "gateway/audit/entry.h"
#include "gateway/lifecycle/steps.h"
#include "gateway/loop.h"
#include "gateway/sandbox/freeze.h"
#include "gateway/sandbox/terms.h"

static struct sleep *
sleep_of(const struct sandbox *sandbox)
{
    return &sandbox->lifecycle->sleep;
}

static void
thaw(struct sandbox *sandbox)
{
    struct sleep *sleep = sleep_of(sandbox);

    freeze_release(take_pointer(&sleep->freeze));
    sleep->is_frozen = sandbox->is_asleep = false;
}

static void
wake(struct sandbox *sandbox)
{
    bool was_asleep = sandbox->is_asleep;

    thaw(sandbox);
    if (was_asleep) {
        sandbox_log(sandbox, LOG_LEVEL_INFO, "awake");
        audit_note("WakeSandbox", sandbox, NULL);
    }
}

/* Only those who asked are to hear of it: the sandbox itself is well. */
static void
tell_failure(struct sandbox *sandbox, const struct error *error)
{
    sandbox->failure = *error;
    sandbox_announce(sandbox, SANDBOX_FAILED);
    sandbox->failure.code = ERROR_NONE;
}

static void
freeze_confirmed(struct sandbox *sandbox)
{
    sleep_of(sandbox)->is_frozen = true;
    if (sandbox->phase == PHASE(SUSPENDING)) {
        step_enter(sandbox, PHASE(SUSPENDED), "Suspended");
    } else if (!sandbox->is_asleep) {
        sandbox->is_asleep = true;
        sandbox_log(sandbox, LOG_LEVEL_INFO, "asleep");
        audit_note("SleepSandbox", sandbox, NULL);
    }
}

static void
freeze_failed(struct sandbox *sandbox, const struct error *error)
{
    thaw(sandbox);

    /* If it is the link that has gone, the next one carries on. */
    if (sandbox->link == NULL)
        return;

    sandbox_log(sandbox, LOG_LEVEL_ERROR, "%s", error->message);
    if (sandbox->phase != PHASE(READY)) {
        tell_failure(sandbox, error);
        sandbox->record->suspended = false;
        step_save(sandbox, NULL);
        step_enter(sandbox, PHASE(READY), "Ready");
    }
}

static void
frozen(void *context, const struct error *error)
{
    if (error == NULL)
        freeze_confirmed(context);
    else
        freeze_failed(context, error);
}

static void
freeze(struct sandbox *sandbox)
{
    struct sleep *sleep = sleep_of(sandbox);
    struct error error;

    if (sleep->freeze == NULL)
        sleep->freeze = freeze_hold_lasting(sandbox, frozen, sandbox, &error);
    if (sleep->freeze == NULL)
        frozen(sandbox, &error);
}

static void
fall_asleep(void *context)
{
    freeze(context);
}

static void
count_idleness(struct sandbox *sandbox, uint64_t idle_ms)
{
    struct sleep *sleep = sleep_of(sandbox);
    int64_t now_ms = clock_steady_ms();

    sleep->last_used_ms = MAX(sleep->last_used_ms, now_ms - (int64_t)idle_ms);
    if (sleep->uses == 0) {
        uint64_t period_ms = terms_of(sandbox->record)->idle_sleep_ms;

        timer_start(sleep->idle,
                    period_ms - MIN((uint64_t)(now_ms - sleep->last_used_ms), period_ms));
    }
}

static bool
may_sleep(const struct sandbox *sandbox)
{
    return sandbox->link != NULL && sleep_of(sandbox)->idle != NULL;
}

static void
use_began(struct sandbox *sandbox, enum sandbox_use use)
{
    sleep_of(sandbox)->uses |= use;
    timer_stop(sleep_of(sandbox)->idle);
    if (sandbox->phase == PHASE(READY))
        wake(sandbox);
}

static void
use_ended(struct sandbox *sandbox, enum sandbox_use use, uint64_t ended_ms_ago)
{
    sleep_of(sandbox)->uses &= ~(unsigned)use;
    count_idleness(sandbox, ended_ms_ago);
}

static void
follow_record(struct sandbox *sandbox)
{
    if (!sandbox->record->suspended) {
        thaw(sandbox);
        if (may_sleep(sandbox))
            count_idleness(sandbox, 0);
        step_enter(sandbox, PHASE(READY), "Ready");
    } else if (sleep_of(sandbox)->is_frozen) {
        step_enter(sandbox, PHASE(SUSPENDED), "Suspended");
    } else {
        step_enter(sandbox, PHASE(SUSPENDING), "Suspending");
        freeze(sandbox);
    }
}

void
sleep_begin(struct sandbox *sandbox, bool is_frozen)
{
    static const struct use_events events = { use_began, use_ended };

    if (terms_of(sandbox->record)->idle_sleep_ms != 0) {
        sleep_of(sandbox)->idle = timer_new(fall_asleep, sandbox);
        sandbox->use_events = &events;
    }
    follow_record(sandbox);

    /* It sleeps on, unless an earlier gateway meant to resume it, or it is in use already. */
    if (is_frozen && sandbox->phase == PHASE(READY)) {
        sandbox->is_asleep = may_sleep(sandbox);
        freeze(sandbox);
        if (!may_sleep(sandbox) || sleep_of(sandbox)->uses != 0)
            wake(sandbox);
    }
}

void
sleep_end(struct sandbox *sandbox)
{
    thaw(sandbox);
    sandbox->use_events = NULL;
    timer_free(take_pointer(&sleep_of(sandbox)->idle));
    sleep_of(sandbox)->uses = 0;
}

static void
request_saved(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;

    /* Only the last of several requests matters. */
    if (--sleep_of(sandbox)->saving > 0)
        return;

    if (!sandbox_is_running(sandbox)) {
        sandbox_announce(sandbox, SANDBOX_STATUS);
    } else if (error == NULL) {
        follow_record(sandbox);
    } else {
        sandbox->record->suspended = sandbox->phase != PHASE(READY);
        tell_failure(sandbox, error);
    }
}

int
sleep_request(struct sandbox *sandbox, bool suspended, struct error *error)
{
    if ((suspended || !sandbox_is_running(sandbox)) && freeze_check(sandbox, error) < 0)
        return -1;

    sandbox->record->suspended = suspended;
    sleep_of(sandbox)->saving++;
    step_save(sandbox, request_saved);
    return 0;
}

bool
sleep_is_settled(const struct sandbox *sandbox)
{
    return sleep_of(sandbox)->saving == 0 && sandbox->phase != PHASE(SUSPENDING);
}
