#include "gateway/snapshot/sweep.h"

#include "base/text.h"
#include "gateway/snapshot/catalogue.h"

/* An engine may finish a killed gateway's copy after the next has cleared its place. */
#define FIRST_REPEAT_MS 1000
#define LAST_REPEAT_MS (10 * 60 * 1000)

struct removal {
    struct driver *driver;
    char *id;
    bool heeds_catalogue;
    loop_callback *done;
    void *context;
};

struct round {
    struct driver *driver;
    struct timer *timer;
    uint64_t delay_ms; /* 0 until one has found a leak */
};

static struct table spared; /* by id, how often each is spared */

static bool
is_listed(const char *id)
{
    cleanup_arena struct arena arena = { 0 };
    struct records all = catalogue_list(NULL, &arena);

    for (size_t i = 0; i < all.count; i++) {
        if (text_equal(((const SnapshotRecord *)all.items[i])->id, id))
            return true;
    }
    return false;
}

static bool
is_wanted_by(const struct sandbox *sandbox, const char *id)
{
    const SandboxRecord *record = sandbox->record;

    if (!sandbox_is_held(sandbox) && text_equal(record->snapshot_under_way, id))
        return true;
    if (!text_equal(record->snapshot, id))
        return false;
    return !record->created || sandbox->driver == NULL ||
           sandbox->driver->type->builds_on_snapshots;
}

static bool
is_in_use(const char *id)
{
    for (const struct sandbox *sandbox = NULL; (sandbox = sandbox_next(sandbox)) != NULL;) {
        if (is_wanted_by(sandbox, id))
            return true;
    }
    return table_get(&spared, id) != NULL;
}

static void
end_removal(struct removal *removal)
{
    if (removal->done != NULL)
        removal->done(removal->context);
    free(removal->id);
    free(removal);
}

static int
run_removal(struct job *job)
{
    const struct removal *removal = job->context;

    return job->driver->type->delete_snapshot(job->driver, &job->work, removal->id, &job->error);
}

static void
removed(struct job *job)
{
    struct removal *removal = job->context;

    if (job->result < 0)
        log_warn("snapshot %s is not yet removed: %s", removal->id, job->error.message);
    end_removal(removal);
}

static void
remove_unless_wanted(void *context, const struct error *error)
{
    static const struct job_type type = { .run = run_removal, .done = removed };
    struct removal *removal = context;

    if (error != NULL || removal->driver == NULL || is_in_use(removal->id) ||
        (removal->heeds_catalogue && is_listed(removal->id)))
        end_removal(removal);
    else
        job_start(&type, removal->driver, removal);
}

static void
begin_removal(struct removal plan, const char *id)
{
    struct removal *removal = xmalloc(sizeof(*removal));

    *removal = plan;
    removal->id = xstrdup(id);
    store_catch_up(remove_unless_wanted, removal);
}

void
sweep_snapshot(struct driver *driver, const char *id, loop_callback *done, void *context)
{
    begin_removal((struct removal){ driver, NULL, true, done, context }, id);
}

void
sweep_listed_snapshot(struct driver *driver, const char *id, loop_callback *done, void *context)
{
    begin_removal((struct removal){ driver, NULL, false, done, context }, id);
}

void
sweep_spare(const char *id)
{
    if (table_get(&spared, id) == NULL)
        table_put(&spared, id, xcalloc(1, sizeof(size_t)));
    ++*(size_t *)table_get(&spared, id);
}

void
sweep_spare_no_more(const char *id)
{
    if (--*(size_t *)table_get(&spared, id) == 0)
        free(table_remove(&spared, id));
}

void
sweep_origin(const struct sandbox *sandbox)
{
    if (sandbox->placement.snapshot != NULL && sandbox->driver != NULL)
        sweep_snapshot(sandbox->driver, sandbox->placement.snapshot, NULL, NULL);
}

static int
run_list(struct job *job)
{
    job->output = arena_new(&job->work.arena, struct strings);
    return job->driver->type->list_snapshots(job->driver, &job->work, job->output, &job->error);
}

static void
listed(struct job *job)
{
    struct round *round = job->context;
    const struct strings *ids = job->output;
    cleanup_arena struct arena arena = { 0 };
    struct records all = catalogue_list(NULL, &arena);
    struct table named = { 0 };

    for (size_t i = 0; i < all.count; i++)
        table_put(&named, ((const SnapshotRecord *)all.items[i])->id, round);

    /* An engine that is away has been reported already, and is swept when it returns. */
    for (size_t i = 0; job->result == 0 && i < ids->count; i++) {
        if (table_get(&named, ids->items[i]) != NULL || is_in_use(ids->items[i]))
            continue;
        sweep_snapshot(job->driver, ids->items[i], NULL, NULL);
        round->delay_ms = MAX(round->delay_ms, FIRST_REPEAT_MS);
    }
    table_free(&named, NULL);

    if (round->delay_ms == 0 || round->delay_ms > LAST_REPEAT_MS) {
        timer_free(round->timer);
        free(round);
        return;
    }
    timer_start(round->timer, round->delay_ms);
    round->delay_ms *= 2;
}

static void
begin_round(void *context)
{
    static const struct job_type list = { .run = run_list, .done = listed };
    struct round *round = context;

    job_start(&list, round->driver, round);
}

void
sweep_driver(struct driver *driver)
{
    if (driver->type->list_snapshots == NULL)
        return;

    struct round *round = xmalloc(sizeof(*round));
    *round = (struct round){ .driver = driver, .timer = timer_new(begin_round, round) };
    begin_round(round);
}
