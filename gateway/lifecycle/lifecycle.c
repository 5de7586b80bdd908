#include "gateway/lifecycle/lifecycle.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/audit/entry.h"
#include "gateway/egress/authority.h"
#include "gateway/lifecycle/lease.h"
#include "gateway/lifecycle/restart.h"
#include "gateway/lifecycle/sleep.h"
#include "gateway/lifecycle/steps.h"
#include "gateway/sandbox/sharing.h"
#include "gateway/sandbox/spec.h"
#include "proto/time.h"

static uint32_t max_processes;

void
lifecycle_pursue(struct sandbox *sandbox, Intent intent)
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
    if (--lifecycle->saving > 0 || !sandbox_is_held(sandbox))
        return;

    /* On a full disk, deleting is how room is made. But it may be another gateway's by now. */
    bool is_ours = !store_is_shared() || lifecycle->abandoned;
    if (error == NULL || (sandbox->record->intent == INTENT__DELETE && is_ours)) {
        lifecycle_pursue(sandbox, sandbox->record->intent);
        return;
    }

    Intent refused = sandbox->record->intent;
    sandbox->record->intent = lifecycle->intent;
    if (lifecycle->intent != INTENT__DELETE)
        sandbox->record->metadata->deletion_time = NULL;
    step_fail(sandbox, sandbox->phase, sandbox->reason, error);

    /* A restart has no caller who could try again. */
    if (restart_is_planned(sandbox->record))
        restart_postpone(sandbox, refused);
    step_advance(sandbox);
}

int
step_request(struct sandbox *sandbox, Intent intent, struct error *error)
{
    SandboxRecord *record = sandbox->record;

    if (sandbox_check_held(sandbox, error) < 0)
        return -1;
    if (record->intent == INTENT__DELETE && intent != INTENT__DELETE)
        return error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" is being deleted",
                         sandbox->name);
    if (sandbox->driver == NULL && intent != INTENT__DELETE) {
        *error = sandbox->failure;
        return -1;
    }

    /* Asking again for a deletion must not write the row again, which may be gone by now. */
    if (record->intent == INTENT__DELETE) {
        step_try(sandbox, ATTEMPT_START);
        return 0;
    }

    if (intent == INTENT__DELETE)
        record->metadata->deletion_time = timestamp_from_ms(&sandbox->arena, clock_wall_ms());
    if (intent == INTENT__RUN && sandbox->link == NULL)
        record->main_exited = record->suspended = false;

    record->intent = intent;
    sandbox->lifecycle->saving++;
    step_save(sandbox, intent_saved);
    return 0;
}

int
lifecycle_request(struct sandbox *sandbox, Intent intent, struct error *error)
{
    if (sandbox_check_held(sandbox, error) < 0)
        return -1;

    restart_forget(sandbox->record);
    sandbox->record->restart_count = 0;
    return step_request(sandbox, intent, error);
}

void
lifecycle_abandon(struct sandbox *sandbox)
{
    struct error ignored;

    sandbox->lifecycle->abandoned = true;
    audit_note("DeleteSandbox", sandbox, "reason=it could not be started");
    (void)lifecycle_request(sandbox, INTENT__DELETE, &ignored);
}

static void
refuse(struct sandbox *sandbox, const struct error *error)
{
    /* Another gateway has taken the name. */
    if (!sandbox_is_held(sandbox)) {
        sandbox->lifecycle->saving--;
        return;
    }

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

    if (job->result < 0 || !sandbox_is_held(sandbox))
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

    sandbox->is_mirror = !text_equal(record->holder, store_gateway());
    sandbox->lifecycle = arena_new(&sandbox->arena, struct lifecycle);
    sandbox->placement.id = sandbox->id;
    sandbox->placement.name = sandbox->name;
    sandbox->placement.max_processes = max_processes;
    if (!text_empty(record->snapshot))
        sandbox->placement.snapshot = arena_strdup(&sandbox->arena, record->snapshot);
    sandbox->placement.consumes_snapshot = record->is_fork;
    spec_place_marks(record->spec, &sandbox->placement, &sandbox->arena);
    lease_watch(sandbox);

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
    SandboxRecord held = *record;

    held.holder = store_gateway();
    struct sandbox *sandbox = add(&held, owner);

    /* It counts as saving from now, so nothing else is tried until it has been admitted. */
    sandbox->lifecycle->saving = 1;
    sandbox->lifecycle->job = job_start(&admit, sandbox->driver, sandbox);

    /* Meanwhile, and in time for the first write: no supervisor may trust one that could be lost.
     */
    (void)authority_issue(sandbox->record, &sandbox->arena, &sandbox->failure);
    return sandbox;
}

static void
claim_saved(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;

    if (error != NULL || !sandbox_is_held(sandbox))
        supervision_end(sandbox, "it could not be recorded");
    first_saved(sandbox, error);
    supervision_answer_standby(sandbox);
}

struct sandbox *
lifecycle_claim(const SandboxRecord *record, const char *owner, const struct standby *standby,
                struct transaction *transaction)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxRecord held = *record;

    held.holder = store_gateway();
    held.created = true;
    struct sandbox *sandbox = add(&held, owner);
    struct store_change change = sandbox_store_change(sandbox, &arena);

    sandbox->lifecycle->saving = 1;
    supervision_inherit(sandbox, standby);
    transaction_include(transaction, &change);
    transaction_commit_unsynced(transaction, claim_saved, sandbox);
    return sandbox;
}

struct sandbox *
lifecycle_adopt(const SandboxRecord *record, const char *owner)
{
    struct sandbox *sandbox = add(record, owner);

    sandbox->recorded = true;
    if (sandbox_is_held(sandbox) && (sandbox->driver != NULL || record->intent == INTENT__DELETE))
        lifecycle_pursue(sandbox, record->intent);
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
    bool greeting = sandbox->link != NULL && !sandbox_is_running(sandbox);

    return !step_is_under_way(sandbox->lifecycle) && !greeting && sleep_is_settled(sandbox);
}

bool
lifecycle_is_at_rest(const struct sandbox *sandbox)
{
    return sandbox->lifecycle->intent == INTENT__STOP && sandbox->phase != PHASE(STOPPING);
}

int
lifecycle_check_steady(const struct sandbox *sandbox, struct error *error)
{
    if (sandbox_check_held(sandbox, error) < 0)
        return -1;
    if (sandbox->lifecycle->job != NULL || sandbox->record->intent == INTENT__DELETE ||
        !(sandbox_is_running(sandbox) || lifecycle_is_at_rest(sandbox)))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" is in phase %s, and must be Ready or Stopped",
                         sandbox->name, sandbox_phase_name(sandbox->phase));
    if (sandbox->record->policy == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" has never run",
                         sandbox->name);
    return 0;
}

void
lifecycle_pin(struct sandbox *sandbox)
{
    sandbox->lifecycle->pinned = true;
}

void
lifecycle_unpin(struct sandbox *sandbox)
{
    sandbox->lifecycle->pinned = false;
    step_advance(sandbox);
}

void
lifecycle_set_max_processes(uint32_t limit)
{
    max_processes = limit;
}
