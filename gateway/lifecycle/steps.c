#include "gateway/lifecycle/steps.h"

#include "base/log.h"
#include "gateway/lifecycle/restart.h"
#include "gateway/policy/drafts.h"
#include "gateway/policy/ledger.h"
#include "gateway/service/exposure.h"
#include "gateway/snapshot/sweep.h"

void
step_save(struct sandbox *sandbox, store_written *done)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_change change = sandbox_store_change(sandbox, &arena);

    store_write(&change, 1, STORE_SURVIVES_CRASH, done, sandbox);
}

void
step_publish(struct sandbox *sandbox)
{
    cleanup_arena struct arena arena = { 0 };

    if (!store_is_shared() || !store_is_available() || !sandbox->recorded ||
        sandbox->lifecycle->forgetting)
        return;

    struct store_change change = { STORE_PUT, sandbox_row(sandbox, sandbox->record, &arena) };
    store_write(&change, 1, STORE_SURVIVES_CRASH, NULL, NULL);
}

void
step_enter(struct sandbox *sandbox, SandboxPhase phase, const char *reason)
{
    if (!sandbox_is_held(sandbox))
        return;

    if (!sandbox->lifecycle->abandoned)
        sandbox->failure.code = ERROR_NONE;
    sandbox_set_phase(sandbox, phase, reason);
    step_publish(sandbox);
}

void
step_fail(struct sandbox *sandbox, SandboxPhase phase, const char *reason,
          const struct error *error)
{
    if (!sandbox_is_held(sandbox))
        return;

    sandbox->failure = *error;
    sandbox_set_phase(sandbox, phase, reason);
    step_publish(sandbox);
    sandbox_announce(sandbox, SANDBOX_FAILED);
}

void
step_try(struct sandbox *sandbox, enum attempt attempt)
{
    sandbox->lifecycle->attempt = MAX(sandbox->lifecycle->attempt, attempt);
    step_advance(sandbox);
}

struct sandbox *
step_end_job(struct job *job)
{
    struct sandbox *sandbox = job->context;

    sandbox->lifecycle->job = NULL;
    return sandbox;
}

static const struct driver_sandbox *
placement_of(const struct job *job)
{
    return &((const struct sandbox *)job->context)->placement;
}

static void
job_progressed(struct job *job, const char *reason, const char *message)
{
    sandbox_note_event(job->context, reason, message);
    sandbox_announce(job->context, SANDBOX_SLOW);
}

static int
run_start(struct job *job)
{
    job->output = arena_new(&job->work.arena, struct driver_link);
    return job->driver->type->start(job->driver, &job->work, placement_of(job), job->output,
                                    &job->error);
}

static int
run_join(struct job *job)
{
    job->output = arena_new(&job->work.arena, struct driver_link);
    return job->driver->type->join(job->driver, &job->work, placement_of(job), job->output,
                                   &job->error);
}

static int
run_create(struct job *job)
{
    if (job->driver->type->create(job->driver, &job->work, placement_of(job), &job->error) < 0)
        return -1;
    return run_start(job);
}

static void
started(struct job *job)
{
    struct sandbox *sandbox = step_end_job(job);
    bool joining = job->type->run == run_join;

    /* Whoever asked for a start meanwhile must not take this job's failure for its answer. */
    bool is_superseded = sandbox->lifecycle->attempt == ATTEMPT_START;

    /* Stored along with the policy. Until then nothing has run, and a second create does no harm.
     */
    if (job->result == 0 && !sandbox->record->created) {
        sandbox->record->created = true;
        sweep_origin(sandbox);
    }

    if (sandbox->lifecycle->intent != INTENT__RUN || !sandbox_is_held(sandbox)) {
        if (job->result == 0)
            close(((struct driver_link *)job->output)->fd);
    } else if (job->result == 0) {
        supervision_begin(sandbox, job);
    } else if (!is_superseded && (!joining || sandbox->phase != PHASE(ERROR))) {
        step_fail(sandbox, PHASE(ERROR), joining ? "SandboxLost" : "StartFailed", &job->error);
    }
    step_advance(sandbox);
}

static int
run_stop(struct job *job)
{
    return job->driver->type->stop(job->driver, &job->work, placement_of(job)->id, &job->error);
}

static void
enter_stopped(struct sandbox *sandbox)
{
    const SandboxRecord *record = sandbox->record;
    struct error error;

    if (restart_is_planned(record)) {
        restart_await(sandbox);
    } else if (!record->main_exited || !supervision_ends_with_main(record)) {
        step_enter(sandbox, PHASE(STOPPED), "Stopped");
    } else if (record->main_exit_code == 0) {
        step_enter(sandbox, PHASE(COMPLETED), "MainProcessCompleted");
    } else {
        error_set(&error, ERROR_FAILED_PRECONDITION, "the main process exited with status %u",
                  record->main_exit_code);
        step_fail(sandbox, PHASE(ERROR), "MainProcessFailed", &error);
    }
}

static void
stopped(struct job *job)
{
    struct sandbox *sandbox = step_end_job(job);

    if (sandbox->lifecycle->intent == INTENT__STOP && job->result < 0)
        step_fail(sandbox, PHASE(STOPPING), "StopFailed", &job->error);
    else if (sandbox->lifecycle->intent == INTENT__STOP)
        enter_stopped(sandbox);
    step_advance(sandbox);
}

static void
forgotten(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;

    sandbox->lifecycle->forgetting = false;
    if (!sandbox_is_held(sandbox))
        return;
    if (error != NULL && !sandbox->lifecycle->abandoned) {
        step_fail(sandbox, PHASE(DELETING), "DeleteFailed", error);
        return;
    }
    ledger_forget(sandbox);
    drafts_forget(sandbox);
    sweep_origin(sandbox);
    exposures_forget(sandbox);
    sandbox_remove(sandbox);
}

void
step_delete_rows(struct sandbox *sandbox, store_written *done, void *context)
{
    const struct store_change changes[] = {
        { STORE_DELETE,
          { .kind = "sandbox", .workspace = sandbox->workspace, .name = sandbox->name } },
        ledger_removal(sandbox),
        ledger_revisions_removal(sandbox),
        drafts_removal(sandbox),
    };

    store_write(changes, COUNT(changes), STORE_SURVIVES_CRASH, done, context);
}

/* The store keeps order, so every earlier write has called back before the sandbox is freed. */
void
step_forget(struct sandbox *sandbox)
{
    if (!sandbox_is_held(sandbox))
        return;

    sandbox->lifecycle->forgetting = true;
    step_delete_rows(sandbox, forgotten, sandbox);
}

static int
run_delete(struct job *job)
{
    return job->driver->type->delete (job->driver, &job->work, placement_of(job)->id, &job->error);
}

static void
deleted(struct job *job)
{
    struct sandbox *sandbox = step_end_job(job);

    /* What an abandoned one leaves in an engine that is down is swept up when it returns. */
    if (job->result == 0 || sandbox->lifecycle->abandoned) {
        if (job->result < 0)
            log_warn("sandbox %s is not yet removed: %s", sandbox->id, job->error.message);
        step_forget(sandbox);
        return;
    }
    step_fail(sandbox, PHASE(DELETING), "DeleteFailed", &job->error);
    step_advance(sandbox);
}

static const struct job_type *
next_job(const struct sandbox *sandbox, enum attempt attempt)
{
    static const struct job_type create = { run_create, job_progressed, started };
    static const struct job_type start = { run_start, job_progressed, started };
    static const struct job_type join = { run_join, NULL, started };
    static const struct job_type stop = { run_stop, NULL, stopped };
    static const struct job_type delete = { run_delete, NULL, deleted };

    if (attempt == ATTEMPT_NONE)
        return NULL;
    if (sandbox->lifecycle->intent == INTENT__DELETE)
        return &delete;
    if (sandbox->lifecycle->intent == INTENT__STOP)
        return sandbox->phase == PHASE(STOPPING) ? &stop : NULL;
    if (sandbox->link != NULL)
        return NULL;

    /* A suspended sandbox whose processes are lost is started only when that is asked for. */
    if (attempt == ATTEMPT_JOIN || sandbox->record->suspended)
        return sandbox->record->created ? &join : NULL;
    return sandbox->record->created ? &start : &create;
}

bool
step_is_under_way(const struct lifecycle *lifecycle)
{
    return lifecycle->job != NULL || lifecycle->saving > 0 || lifecycle->saving_policy ||
           lifecycle->forgetting || lifecycle->pinned;
}

void
step_advance(struct sandbox *sandbox)
{
    struct lifecycle *lifecycle = sandbox->lifecycle;

    if (step_is_under_way(lifecycle) || !sandbox_is_held(sandbox))
        return;

    /* Cut off from the database, this gateway may have lost the sandbox without hearing of it. */
    if (!store_is_available() && lifecycle->attempt == ATTEMPT_START && !lifecycle->abandoned)
        return;

    const struct job_type *type = next_job(sandbox, lifecycle->attempt);
    lifecycle->attempt = ATTEMPT_NONE;
    if (type == NULL)
        return;

    if (sandbox->driver != NULL) {
        lifecycle->job = job_start(type, sandbox->driver, sandbox);
    } else if (lifecycle->intent == INTENT__DELETE) {
        log_warn("sandbox %s is deleted, but its processes and files stay until this gateway is "
                 "started with the driver %s",
                 sandbox->id, sandbox->record->driver);
        step_forget(sandbox);
    }
}
