#include "gateway/sandbox/lifecycle.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/egress/authority.h"
#include "gateway/egress/egress.h"
#include "gateway/policy/effective.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/link.h"
#include "gateway/sandbox/spec.h"
#include "proto/annotations.h"
#include "proto/time.h"

/* A link that keeps breaking is joined this often, until one has lasted. */
#define MAX_REJOINS 3
#define LASTING_LINK_MS 10000

#define PHASE(name) SANDBOX_PHASE__SANDBOX_PHASE_##name

struct lifecycle {
    /* The intent to act on. The record's runs ahead of it while `saving`. */
    Intent intent;
    unsigned saving;

    /* What to try next. For an intent other than to run, both kinds of try are the same. */
    enum attempt {
        ATTEMPT_NONE,
        ATTEMPT_JOIN,
        ATTEMPT_START
    } attempt;
    struct job *job;
    bool saving_policy; /* a supervisor waits for that */
    bool forgetting;    /* the row is being deleted */
    bool abandoned;

    unsigned rejoins;
    int64_t ready_since_ms;

    /* From the driver, until the supervisor has its orders. */
    struct arena image_arena;
    struct driver_link image;
};

static uint32_t max_processes;

static void advance(struct sandbox *);

static void
save(struct sandbox *sandbox, store_written *done)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_change change = sandbox_store_change(sandbox, &arena);

    store_write(&change, 1, STORE_SURVIVES_CRASH, done, sandbox);
}

static void
enter(struct sandbox *sandbox, SandboxPhase phase, const char *reason)
{
    if (!sandbox->lifecycle->abandoned)
        sandbox->failure.code = ERROR_NONE;
    sandbox_set_phase(sandbox, phase, reason);
}

static void
fail(struct sandbox *sandbox, SandboxPhase phase, const char *reason, const struct error *error)
{
    sandbox->failure = *error;
    sandbox_set_phase(sandbox, phase, reason);
    sandbox_announce(sandbox, SANDBOX_FAILED);
}

/* Commands that have a caller end with UNAVAILABLE. */
static void
disconnect(struct sandbox *sandbox, const char *why)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "sandbox \"%s\": %s", sandbox->name, why);
    egress_close(sandbox);
    link_close(take_pointer(&sandbox->link), &error);
    arena_free(&sandbox->lifecycle->image_arena);
}

static void
try(struct sandbox *sandbox, enum attempt attempt)
{
    sandbox->lifecycle->attempt = MAX(sandbox->lifecycle->attempt, attempt);
    advance(sandbox);
}

static int
give_orders(struct sandbox *sandbox, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    Link__Configure *orders = spec_configure(sandbox->record, &sandbox->lifecycle->image, &arena);

    orders->max_processes = max_processes;
    orders->await_attachment = sandbox->awaits_attachment;
    sandbox->awaits_attachment = false;
    grant_add_placeholders(sandbox, orders->main, &arena);
    return link_configure(sandbox->link, orders, error);
}

static void
policy_saved(void *context, const struct error *refusal)
{
    struct sandbox *sandbox = context;
    struct error error;

    sandbox->lifecycle->saving_policy = false;
    if (refusal != NULL) {
        sandbox->record->policy = NULL;
        error = *refusal;
    }

    if (sandbox->link != NULL && (refusal != NULL || give_orders(sandbox, &error) < 0)) {
        disconnect(sandbox, error.message);
        fail(sandbox, PHASE(ERROR), "StartFailed", &error);
    }
    advance(sandbox);
}

static int
supervisor_greeted(void *context, const Link__Hello *hello, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct sandbox *sandbox = context;

    /* Chosen once: the image's file is inside, where a command might since have changed it. */
    if (sandbox->record->policy != NULL)
        return give_orders(sandbox, error);

    SandboxPolicy *policy = spec_choose_policy(sandbox->record, hello, &arena, error);
    if (policy == NULL || (policy = effective_first_policy(sandbox, policy, &arena, error)) == NULL)
        return -1;

    /* Stored first: a supervisor that has its orders cannot tell a later gateway of them. */
    sandbox->record->policy = wire_copy(policy, &sandbox->arena);
    sandbox->lifecycle->saving_policy = true;
    save(sandbox, policy_saved);
    return 0;
}

static void
supervisor_ready(void *context, const Link__Ready *ready)
{
    struct sandbox *sandbox = context;
    cleanup_free char *landlock = ready->landlock_abi == 0
                                      ? xstrdup("no Landlock (the kernel lacks it)")
                                      : xasprintf("Landlock ABI %u", ready->landlock_abi);

    free(sandbox->confinement);
    sandbox->confinement = xasprintf("user %.64s in %.256s; namespaces, seccomp, %s", ready->user,
                                     ready->workdir, landlock);
    sandbox->lifecycle->ready_since_ms = clock_steady_ms();
    arena_free(&sandbox->lifecycle->image_arena);
    enter(sandbox, PHASE(READY), "Ready");
}

static bool
ends_with_main(const SandboxRecord *record)
{
    const char *outlive = MAP_GET(record->metadata, annotations, ANNOTATION_OUTLIVE_COMMAND);

    return outlive == NULL || !text_equal(outlive, "true");
}

static void
main_exited(void *context, uint32_t code)
{
    struct sandbox *sandbox = context;
    SandboxRecord *record = sandbox->record;
    struct error ignored;

    if (record->main_exited || record->spec->n_command == 0)
        return;

    record->main_exited = true;
    record->main_exit_code = code;
    sandbox_log(sandbox, LOG_LEVEL_INFO, "the main process exited with status %u", code);

    if (ends_with_main(record) && record->intent == INTENT__RUN) {
        (void)lifecycle_request(sandbox, INTENT__STOP, &ignored);
    } else {
        save(sandbox, NULL);
        sandbox_announce(sandbox, SANDBOX_STATUS);
    }
}

static void
supervisor_lost(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;
    struct lifecycle *lifecycle = sandbox->lifecycle;

    disconnect(sandbox, error->message);
    if (sandbox->phase == PHASE(READY) &&
        clock_steady_ms() - lifecycle->ready_since_ms > LASTING_LINK_MS)
        lifecycle->rejoins = 0;

    if (error->code != ERROR_UNAVAILABLE || ++lifecycle->rejoins > MAX_REJOINS) {
        fail(sandbox, PHASE(ERROR), "SupervisorFailed", error);
        return;
    }

    /* If it has died, the driver's refusal to join says how. */
    if (sandbox->phase == PHASE(READY))
        enter(sandbox, PHASE(PROVISIONING), "Reconnecting");
    try(sandbox, ATTEMPT_JOIN);
}

static void
supervisor_dialled(void *context, const Link__Outbound *outbound, struct frame_fds *fds)
{
    egress_take_connection(context, outbound, fds);
}

static bool
supervisor_looked_up(void *context, const char *name)
{
    return egress_allows_lookup(context, name);
}

static void
connect_supervisor(struct sandbox *sandbox, struct job *job)
{
    static const struct link_events events = {
        .greeted = supervisor_greeted,
        .ready = supervisor_ready,
        .main_exited = main_exited,
        .outbound = supervisor_dialled,
        .allows_lookup = supervisor_looked_up,
        .lost = supervisor_lost,
    };
    struct lifecycle *lifecycle = sandbox->lifecycle;

    lifecycle->image = *(struct driver_link *)job->output;
    lifecycle->image_arena = job->work.arena;
    job->work.arena = (struct arena){ 0 };
    sandbox->link = link_open(lifecycle->image.fd, &events, sandbox);
}

static struct sandbox *
end_job(struct job *job)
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
    struct sandbox *sandbox = end_job(job);
    bool joining = job->type->run == run_join;

    /* Whoever asked for a start meanwhile must not take this job's failure for its answer. */
    bool is_superseded = sandbox->lifecycle->attempt == ATTEMPT_START;

    /* Stored along with the policy. Until then nothing has run, and a second create does no harm.
     */
    if (job->result == 0)
        sandbox->record->created = true;

    if (sandbox->lifecycle->intent != INTENT__RUN) {
        if (job->result == 0)
            close(((struct driver_link *)job->output)->fd);
    } else if (job->result == 0) {
        connect_supervisor(sandbox, job);
    } else if (!is_superseded && (!joining || sandbox->phase != PHASE(ERROR))) {
        fail(sandbox, PHASE(ERROR), joining ? "SandboxLost" : "StartFailed", &job->error);
    }
    advance(sandbox);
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

    if (!record->main_exited || !ends_with_main(record)) {
        enter(sandbox, PHASE(STOPPED), "Stopped");
    } else if (record->main_exit_code == 0) {
        enter(sandbox, PHASE(COMPLETED), "MainProcessCompleted");
    } else {
        error_set(&error, ERROR_FAILED_PRECONDITION, "the main process exited with status %u",
                  record->main_exit_code);
        fail(sandbox, PHASE(ERROR), "MainProcessFailed", &error);
    }
}

static void
stopped(struct job *job)
{
    struct sandbox *sandbox = end_job(job);

    if (sandbox->lifecycle->intent == INTENT__STOP && job->result < 0)
        fail(sandbox, PHASE(STOPPING), "StopFailed", &job->error);
    else if (sandbox->lifecycle->intent == INTENT__STOP)
        enter_stopped(sandbox);
    advance(sandbox);
}

static void
forgotten(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;

    sandbox->lifecycle->forgetting = false;
    if (error != NULL && !sandbox->lifecycle->abandoned) {
        fail(sandbox, PHASE(DELETING), "DeleteFailed", error);
        return;
    }
    ledger_forget(sandbox);
    sandbox_remove(sandbox);
}

/* The store keeps order, so every earlier write has called back before the sandbox is freed. */
static void
forget(struct sandbox *sandbox)
{
    const struct store_change changes[] = {
        { STORE_DELETE,
          { .kind = "sandbox", .workspace = sandbox->workspace, .name = sandbox->name } },
        ledger_removal(sandbox),
        ledger_revisions_removal(sandbox),
    };

    sandbox->lifecycle->forgetting = true;
    store_write(changes, COUNT(changes), STORE_SURVIVES_CRASH, forgotten, sandbox);
}

static int
run_delete(struct job *job)
{
    return job->driver->type->delete (job->driver, &job->work, placement_of(job)->id, &job->error);
}

static void
deleted(struct job *job)
{
    struct sandbox *sandbox = end_job(job);

    /* What an abandoned one leaves in an engine that is down is swept up when it returns. */
    if (job->result == 0 || sandbox->lifecycle->abandoned) {
        forget(sandbox);
        return;
    }
    fail(sandbox, PHASE(DELETING), "DeleteFailed", &job->error);
    advance(sandbox);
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
    if (attempt == ATTEMPT_JOIN)
        return sandbox->record->created ? &join : NULL;
    return sandbox->record->created ? &start : &create;
}

static bool
is_busy(const struct lifecycle *lifecycle)
{
    return lifecycle->job != NULL || lifecycle->saving > 0 || lifecycle->saving_policy ||
           lifecycle->forgetting;
}

static void
advance(struct sandbox *sandbox)
{
    struct lifecycle *lifecycle = sandbox->lifecycle;

    if (is_busy(lifecycle))
        return;

    const struct job_type *type = next_job(sandbox, lifecycle->attempt);
    lifecycle->attempt = ATTEMPT_NONE;
    if (type != NULL)
        lifecycle->job = job_start(type, sandbox->driver, sandbox);
}

static void
pursue(struct sandbox *sandbox, Intent intent)
{
    struct lifecycle *lifecycle = sandbox->lifecycle;

    if (intent != lifecycle->intent && lifecycle->intent == INTENT__RUN && lifecycle->job != NULL)
        lifecycle->job->work.cancelled = true;
    lifecycle->intent = intent;
    lifecycle->rejoins = 0;

    if (intent == INTENT__DELETE) {
        disconnect(sandbox, "it is being deleted");
        enter(sandbox, PHASE(DELETING), "Deleting");
    } else if (intent == INTENT__STOP) {
        disconnect(sandbox, "it is being stopped");
        enter(sandbox, PHASE(STOPPING), "Stopping");
    } else if (sandbox->link != NULL) {
        /* A start has overtaken a stop. Nothing is to be done, but both callers are waiting. */
        sandbox_announce(sandbox, SANDBOX_STATUS);
    } else if (sandbox->phase != PHASE(PROVISIONING)) {
        enter(sandbox, PHASE(STARTING), "Starting");
    }
    try(sandbox, ATTEMPT_START);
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
    fail(sandbox, sandbox->phase, sandbox->reason, error);
    advance(sandbox);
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
        try(sandbox, ATTEMPT_START);
        return 0;
    }

    if (intent == INTENT__DELETE)
        record->metadata->deletion_time = timestamp_from_ms(&sandbox->arena, clock_wall_ms());
    if (intent == INTENT__RUN && sandbox->link == NULL)
        record->main_exited = false;

    record->intent = intent;
    sandbox->lifecycle->saving++;
    save(sandbox, intent_saved);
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
    forget(sandbox);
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
    return job->driver->type->admit(job->driver, &job->work, placement_of(job), &job->error);
}

static void
admitted(struct job *job)
{
    struct sandbox *sandbox = end_job(job);

    if (job->result < 0)
        refuse(sandbox, &job->error);
    else if (text_empty(sandbox->record->authority_key))
        refuse(sandbox, &sandbox->failure);
    else
        save(sandbox, first_saved);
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
        (sandbox->driver = drivers_get(record->driver, &error)) == NULL)
        fail(sandbox, PHASE(ERROR), "DriverMissing", &error);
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
    try(sandbox, may_start ? ATTEMPT_START : ATTEMPT_JOIN);
}

bool
lifecycle_is_settled(const struct sandbox *sandbox)
{
    bool greeting = sandbox->link != NULL && sandbox->phase != PHASE(READY);

    return !is_busy(sandbox->lifecycle) && !greeting;
}

void
lifecycle_set_max_processes(uint32_t limit)
{
    max_processes = limit;
}
