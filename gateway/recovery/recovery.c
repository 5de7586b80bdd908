#include "gateway/recovery/recovery.h"

#include "gateway/lifecycle/lifecycle.h"
#include "gateway/lifecycle/mirror.h"
#include "gateway/loop.h"
#include "gateway/snapshot/sweep.h"
#include "gateway/template/pool.h"

#define SETTLE_TIMEOUT_MS 5000

struct stored {
    SandboxRecord *record;
    const char *owner;
};

/* What a driver has listed. */
struct traces {
    struct arena arena;
    struct driver *driver;
    struct strings ids;
};

static struct {
    struct sandbox_observer *observers; /* one for each stored sandbox */
    size_t count;
    size_t unsettled;
    struct timer *timer;
    void (*settled)(void *context);
    void *context;
} adoption;

static int
run_sweep(struct job *job)
{
    return job->driver->type->delete (job->driver, &job->work, job->context, &job->error);
}

static void
swept(struct job *job)
{
    cleanup_free char *id = job->context;

    if (job->result < 0)
        log_warn("cannot remove what is left of sandbox %s: %s", id, job->error.message);
    else
        log_info("removed what was left of sandbox %s", id);
}

static int
run_list(struct job *job)
{
    job->output = arena_new(&job->work.arena, struct strings);
    return job->driver->type->list(job->driver, &job->work, job->output, &job->error);
}

/* A sandbox is stored before its driver hears of it, so an id that is still unknown is not new. */
static void
sweep_unknown(void *context, const struct error *error)
{
    static const struct job_type sweep = { .run = run_sweep, .done = swept };
    cleanup_free struct traces *traces = context;

    for (size_t i = 0; error == NULL && i < traces->ids.count; i++) {
        const char *id = traces->ids.items[i];

        if (sandbox_by_id(id) == NULL && !mirror_is_expected(id) && !spare_is_known(id))
            job_start(&sweep, traces->driver, xstrdup(id));
    }
    arena_free(&traces->arena);
}

static void
listed(struct job *job)
{
    if (job->result < 0) {
        log_warn("driver %s: %s", job->driver->type->name, job->error.message);
        return;
    }

    struct traces *traces = xmalloc(sizeof(*traces));
    *traces = (struct traces){ job->work.arena, job->driver, *(struct strings *)job->output };
    job->work.arena = (struct arena){ 0 };
    store_catch_up(sweep_unknown, traces);
}

static void
look_for_leaks(struct driver *driver)
{
    static const struct job_type list = { .run = run_list, .done = listed };

    job_start(&list, driver, NULL);
    sweep_driver(driver);
}

void
recovery_driver_changed(struct driver *driver, const char *sandbox_id)
{
    struct sandbox *sandbox = NULL;

    if (sandbox_id != NULL) {
        sandbox = sandbox_by_id(sandbox_id);
        if (sandbox != NULL && sandbox->driver == driver)
            lifecycle_retry(sandbox, false);
        return;
    }

    while ((sandbox = sandbox_next(sandbox)) != NULL) {
        if (sandbox->driver == driver)
            lifecycle_retry(sandbox, true);
    }
    pools_retry();
    look_for_leaks(driver);
}

static void
end_adoption(UNUSED void *context)
{
    for (size_t i = 0; i < adoption.count; i++)
        sandbox_unobserve(&adoption.observers[i]);
    free(take_pointer(&adoption.observers));
    timer_free(take_pointer(&adoption.timer));
    adoption.settled(adoption.context);
}

static void
adopted_changed(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    if (news != SANDBOX_GONE && (news != SANDBOX_STATUS || !lifecycle_is_settled(sandbox)))
        return;

    sandbox_unobserve(observer);
    if (--adoption.unsettled == 0)
        timer_start(adoption.timer, 0);
}

static int
compare_serials(const void *left, const void *right)
{
    uint64_t a = ((const struct stored *)left)->record->serial;
    uint64_t b = ((const struct stored *)right)->record->serial;

    return (a > b) - (a < b);
}

/* A row that cannot be read stops the start: passing over it would sweep its sandbox away. */
static struct stored *
read_records(struct store_rows rows, struct arena *arena, struct error *error)
{
    struct stored *stored = arena_alloc(arena, rows.count, sizeof(*stored));

    for (size_t i = 0; i < rows.count; i++) {
        SandboxRecord *record = sandbox_read_row(&rows.items[i], arena, error);

        if (record == NULL)
            return NULL;
        stored[i] = (struct stored){ record, rows.items[i].owner };
    }
    qsort(stored, rows.count, sizeof(*stored), compare_serials);
    return stored;
}

int
recovery_begin(void (*settled)(void *context), void *context, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows rows;
    struct stored *stored;

    if (store_load("sandbox", &arena, &rows, error) < 0 ||
        (stored = read_records(rows, &arena, error)) == NULL)
        return -1;

    mirrors_follow(look_for_leaks);
    adoption.observers = xcalloc(rows.count, sizeof(*adoption.observers));
    adoption.count = rows.count;
    adoption.settled = settled;
    adoption.context = context;

    for (size_t i = 0; i < rows.count; i++) {
        struct sandbox *sandbox = mirror_add(stored[i].record, stored[i].owner);

        if (!lifecycle_is_settled(sandbox)) {
            adoption.observers[i].notify = adopted_changed;
            sandbox_observe(sandbox, &adoption.observers[i]);
            adoption.unsettled++;
        }
    }
    for (size_t i = 0; i < drivers_count(); i++)
        look_for_leaks(drivers_at(i));

    adoption.timer = timer_new(end_adoption, NULL);
    timer_start(adoption.timer, adoption.unsettled > 0 ? SETTLE_TIMEOUT_MS : 0);
    return 0;
}
