#include "gateway/sandbox/lifecycle.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/egress/authority.h"
#include "gateway/sandbox/sharing.h"
#include "gateway/sandbox/spec.h"
#include "gateway/sandbox/steps.h"
#include "proto/time.h"

static uint32_t max_processes;

static void
pursue(struct sandbox *sandbox, Intent intent)
{
    struct lifecycle *lifecycle = sandbox->lifecycle;

    if (intent != lifecycle->intent && lifecycle->intent == INTENT__RUN && lifecycle->job != NULL)
        lifecycle->job->work.cancelled = true;
    lifecycle->intent = intent;
    lifecycle->rejoins = 0;

    if (intent == INTENT__DELETE) {
        supervision_end(sandbox, "it is being deleted");
        step_enter(sandbox, PHASE(DELETING), "Deleting");
    } else if (intent == INTENT__STOP) {
        supervision_end(sandbox, "it is being stopped");
        step_enter(sandbox, PHASE(STOPPING), "Stopping");
    } else if (sandbox->link != NULL) {
        /* A start has overtaken a stop. Nothing is to be done, but both callers are waiting. */
        sandbox_announce(sandbox, SANDBOX_STATUS);
    } else if (sandbox->phase != PHASE(PROVISIONING)) {
        step_enter(sandbox, PHASE(STARTING), "Starting");
    }
    step_try(sandbox, ATTEMPT_START);
}

static void
intent_saved(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;
    struct lifecycle *lifecycle = sandbox->lifecycle;

    /* Only the last of several requests matters. */
    if (--lifecycle->saving > 0)
        return;

    /* On a full disk, deleting is how room is made. */
    if (error == NULL || sandbox->record->intent == INTENT__DELETE) {
        pursue(sandbox, sandbox->record->intent);
        return;
    }

    sandbox->record->intent = lifecycle->intent;
    step_fail(sandbox, sandbox->phase, sandbox->reason, error);
    step_advance(sandbox);
}

int
lifecycle_request(struct sandbox *sandbox, Intent intent, struct error *error)
{
    SandboxRecord *record = sandbox->record;

    if (sandbox->driver == NULL) {
        *error = sandbox->failure;
        return -1;
    }
    if (record->intent == INTENT__DELETE && intent != INTENT__DELETE)
        return error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" is being deleted",
                         sandbox->name);

    /* Asking again for a deletion must not write the row again, which may be gone by now. */
    if (record->intent == INTENT__DELETE) {
        step_try(sandbox, ATTEMPT_START);
        return 0;
    }

    if (intent == INTENT__DELETE)
        record->metadata->deletion_time = timestamp_from_ms(&sandbox->arena, clock_wall_ms());
    if (intent == INTENT__RUN && sandbox->link == NULL)
        record->main_exited = false;

    record->intent = intent;
    sandbox->lifecycle->saving++;
    step_save(sandbox, intent_saved);
    return 0;
}

void
lifecycle_abandon(struct sandbox *sandbox)
{
    struct error ignored;

    sandbox->lifecycle->abandoned = true;
    (void)lifecycle_request(sandbox, INTENT__DELETE, &ignored);
}

static void
refuse(struct sandbox *sandbox, const struct error *error)
{
    sandbox->failure = *error;
    sandbox->record->intent = INTENT__DELETE;
    sandbox->lifecycle->abandoned = true;
    step_forget(sandbox);
}

static void
first_saved(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;

    if (error != NULL) {
        refuse(sandbox, error);
        return;
    }
    sandbox->recorded = true;
    intent_saved(sandbox, NULL);
    sandbox_announce(sandbox, SANDBOX_STATUS);
}

static int
run_admit(struct job *job)
{
    const struct sandbox *sandbox = job->context;

    return driver_admit(job->driver, &job->work, &sandbox->placement, &job->error);
}

static void
admitted(struct job *job)
{
    struct sandbox *sandbox = step_end_job(job);

    if (job->result < 0)
        refuse(sandbox, &job->error);
    else if (text_empty(sandbox->record->authority_key))
        refuse(sandbox, &sandbox->failure);
    else
        step_save(sandbox, first_saved);
}

static struct sandbox *
add(const SandboxRecord *record, const char *owner)
{
    struct sandbox *sandbox = sandbox_add(record, owner);
    struct error error;

    sandbox->lifecycle = arena_new(&sandbox->arena, struct lifecycle);
    sandbox->placement.id = sandbox->id;
    sandbox->placement.name = sandbox->name;
    sandbox->placement.max_processes = max_processes;

    if (spec_place(sandbox->record->spec, &sandbox->placement, &error) < 0 ||
        sharing_place(sandbox->record->metadata, &sandbox->placement, &sandbox->arena, &error) <
            0 ||
        (sandbox->driver = drivers_get(record->driver, &error)) == NULL)
        step_fail(sandbox, PHASE(ERROR), "DriverMissing", &error);
    return sandbox;
}

struct sandbox *
lifecycle_create(const SandboxRecord *record, const char *owner)
{
    static const struct job_type admit = { run_admit, NULL, admitted };
    struct sandbox *sandbox = add(record, owner);

    /* It counts as saving from now, so nothing else is tried until it has been admitted. */
    sandbox->lifecycle->saving = 1;
    sandbox->lifecycle->job = job_start(&admit, sandbox->driver, sandbox);

    /* Meanwhile, and in time for the first write: no supervisor may trust one that could be lost.
     */
    (void)authority_issue(sandbox->record, &sandbox->arena, &sandbox->failure);
    return sandbox;
}

struct sandbox *
lifecycle_adopt(const SandboxRecord *record, const char *owner)
{
    struct sandbox *sandbox = add(record, owner);

    sandbox->recorded = true;
    if (sandbox->driver != NULL)
        pursue(sandbox, record->intent);
    return sandbox;
}

void
lifecycle_retry(struct sandbox *sandbox, bool may_start)
{
    step_try(sandbox, may_start ? ATTEMPT_START : ATTEMPT_JOIN);
}

bool
lifecycle_is_settled(const struct sandbox *sandbox)
{
    bool greeting = sandbox->link != NULL && sandbox->phase != PHASE(READY);

    return !step_is_under_way(sandbox->lifecycle) && !greeting;
}

void
lifecycle_set_max_processes(uint32_t limit)
{
    max_processes = limit;
}
