#include "gateway/lifecycle/taking.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/loop.h"
#include "gateway/policy/ledger.h"
#include "gateway/sandbox/freeze.h"
#include "gateway/snapshot/sweep.h"
#include "proto/wire.h"

struct taking {
    TAILQ_ENTRY(taking) entry;
    struct sandbox_observer observer;
    struct sandbox *sandbox; /* if it goes before the turn has come, this only marks the queue */
    char id[RANDOM_UUID_SIZE];
    struct driver_snapshot snapshot;

    bool has_pin;
    struct freeze *freeze;
    struct job *job;
    struct error failure; /* the first; it ends the taking as soon as that can be */

    taking_done *done;
    void *context;
};

static TAILQ_HEAD(, taking) takings = TAILQ_HEAD_INITIALIZER(takings);

static void begin_turn(void *context);

SnapshotRecord *
taking_describe(const struct sandbox *sandbox, struct arena *arena, struct error *error)
{
    SnapshotRecord record = SNAPSHOT_RECORD__INIT;
    char id[RANDOM_UUID_SIZE];

    if (lifecycle_check_steady(sandbox, error) < 0)
        return NULL;
    if (sandbox->driver->type->snapshot == NULL) {
        error_set(error, ERROR_FAILED_PRECONDITION, "the %s driver keeps no snapshots",
                  sandbox->driver->type->name);
        return NULL;
    }

    random_uuid(id);
    record.id = id;
    record.workspace = sandbox->workspace;
    record.created_ms = clock_wall_ms();
    record.sandbox = sandbox->name;
    record.driver = sandbox->record->driver;
    record.gateway = sandbox->driver->type->is_remote ? "" : store_gateway();
    record.image = sandbox->placement.image != NULL ? sandbox->placement.image : "";
    record.disk_bytes = sandbox->placement.disk_bytes;
    record.policy = ledger_policy(sandbox);
    record.terms = sandbox->record->terms;
    return wire_copy(&record, arena);
}

static void
fail(struct taking *taking, const struct error *error)
{
    if (taking->failure.code == ERROR_NONE)
        taking->failure = *error;
    if (taking->job != NULL)
        taking->job->work.cancelled = true;
}

static void
save(struct sandbox *sandbox, store_written *done, void *context)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_change change = sandbox_store_change(sandbox, &arena);

    store_write(&change, 1, STORE_SURVIVES_CRASH, done, context);
}

static struct taking *
next_of_sandbox(struct taking *from, const struct sandbox *sandbox)
{
    while (from != NULL && from->sandbox != sandbox)
        from = TAILQ_NEXT(from, entry);
    return from;
}

static void
end(struct taking *taking)
{
    struct sandbox *sandbox = taking->sandbox;
    struct taking *next = next_of_sandbox(TAILQ_NEXT(taking, entry), sandbox);
    bool failed = taking->failure.code != ERROR_NONE;

    freeze_release(taking->freeze);
    TAILQ_REMOVE(&takings, taking, entry);
    sweep_spare_no_more(taking->id);
    sandbox_unobserve(&taking->observer);
    taking->done(taking->context, failed ? &taking->failure : NULL);

    if (taking->has_pin) {
        sweep_snapshot(sandbox->driver, taking->id, NULL, NULL);
        sandbox->record->snapshot_under_way = "";
        if (store_is_shared() && sandbox_is_held(sandbox))
            save(sandbox, NULL, NULL);
        lifecycle_unpin(sandbox);
    }
    if (next != NULL)
        loop_post(begin_turn, next);
    free(taking);
}

static int
run_copy(struct job *job)
{
    const struct taking *taking = job->context;

    return job->driver->type->snapshot(job->driver, &job->work, &taking->sandbox->placement,
                                       &taking->snapshot, &job->error);
}

static void
copy_progressed(struct job *job, const char *reason, UNUSED const char *message)
{
    struct taking *taking = job->context;

    if (text_equal(reason, DRIVER_COPIED))
        freeze_release(take_pointer(&taking->freeze));
}

static void
copied(struct job *job)
{
    struct taking *taking = job->context;

    taking->job = NULL;
    if (job->result < 0)
        fail(taking, &job->error);
    end(taking);
}

/* Processes that run on before the copy is whole spoil it. */
static void
stillness_changed(void *context, const struct error *error)
{
    static const struct job_type copy = { run_copy, copy_progressed, copied };
    struct taking *taking = context;

    if (error != NULL)
        fail(taking, error);
    if (taking->job != NULL)
        return;

    if (taking->failure.code != ERROR_NONE)
        end(taking);
    else
        taking->job = job_start(&copy, taking->sandbox->driver, taking);
}

static void
make_still(void *context, const struct error *refusal)
{
    struct taking *taking = context;
    struct sandbox *sandbox = taking->sandbox;
    struct error error;

    if (refusal != NULL || lifecycle_is_at_rest(sandbox))
        stillness_changed(taking, refusal);
    else if ((taking->freeze = freeze_hold(sandbox, stillness_changed, taking, &error)) == NULL)
        stillness_changed(taking, &error);
}

static void
begin_turn(void *context)
{
    struct taking *taking = context;
    struct sandbox *sandbox = taking->sandbox;

    if (taking->failure.code != ERROR_NONE ||
        lifecycle_check_steady(sandbox, &taking->failure) < 0) {
        end(taking);
        return;
    }

    lifecycle_pin(sandbox);
    taking->has_pin = true;
    if (!store_is_shared()) {
        make_still(taking, NULL);
        return;
    }

    /* Other gateways that reach the same driver would take an unfinished snapshot for a leak. */
    sandbox->record->snapshot_under_way = taking->id;
    save(sandbox, make_still, taking);
}

static void
notify(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    struct error error;

    if (news == SANDBOX_GONE || sandbox->record->intent == INTENT__DELETE)
        error_set(&error, ERROR_ABORTED, "it was deleted meanwhile");
    else if (sandbox_check_held(sandbox, &error) == 0)
        return;
    fail(CONTAINER_OF(observer, struct taking, observer), &error);
}

struct taking *
taking_begin(struct sandbox *sandbox, const struct driver_snapshot *snapshot, taking_done *done,
             void *context, struct error *error)
{
    struct taking *taking;
    size_t waiting = 0;

    TAILQ_FOREACH(taking, &takings, entry)
        waiting += taking->sandbox == sandbox;
    if (waiting >= TAKING_MAX_WAITING) {
        error_set(error, ERROR_RESOURCE_EXHAUSTED,
                  "%d copies of sandbox \"%s\" are waiting, which is the limit", TAKING_MAX_WAITING,
                  sandbox->name);
        return NULL;
    }

    taking = xmalloc(sizeof(*taking));
    *taking = (struct taking){
        .observer.notify = notify, .sandbox = sandbox, .done = done, .context = context
    };
    (void)snprintf(taking->id, sizeof(taking->id), "%s", snapshot->id);
    taking->snapshot = (struct driver_snapshot){ taking->id, snapshot->is_lasting };

    sandbox_observe(sandbox, &taking->observer);
    TAILQ_INSERT_TAIL(&takings, taking, entry);
    sweep_spare(taking->id);
    if (waiting == 0)
        loop_post(begin_turn, taking);
    return taking;
}

void
taking_cancel(struct taking *taking)
{
    struct error error;

    error_set(&error, ERROR_CANCELLED, "the caller has gone");
    fail(taking, &error);
}
