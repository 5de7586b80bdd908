#include "gateway/api/probe.h"

struct asker {
    SLIST_ENTRY(asker) entry;
    struct rpc_call *call;
    probe_answer *answer;
};

static struct {
    SLIST_HEAD(, asker) askers;
    size_t unanswered;
    struct driver_capabilities *found;
    struct arena *arenas; /* the jobs', which hold the strings */
} probing;

static int
run_probe(struct job *job)
{
    job->driver->type->probe(job->driver, &job->work, job->context);
    return 0;
}

static void
probed(struct job *job)
{
    probing.arenas[(struct driver_capabilities *)job->context - probing.found] = job->work.arena;
    job->work.arena = (struct arena){ 0 };
    if (--probing.unanswered > 0)
        return;

    for (struct asker *asker; (asker = SLIST_FIRST(&probing.askers)) != NULL;) {
        SLIST_REMOVE_HEAD(&probing.askers, entry);
        asker->answer(asker->call, probing.found);
    }

    for (size_t i = 0; i < drivers_count(); i++)
        arena_free(&probing.arenas[i]);
    free(take_pointer(&probing.arenas));
    free(take_pointer(&probing.found));
}

void
probe_drivers(struct rpc_call *call, probe_answer *answer)
{
    static const struct job_type probe = { .run = run_probe, .done = probed };
    struct asker *asker = arena_new(rpc_arena(call), struct asker);

    *asker = (struct asker){ .call = call, .answer = answer };
    SLIST_INSERT_HEAD(&probing.askers, asker, entry);
    if (probing.unanswered > 0)
        return;

    probing.unanswered = drivers_count();
    probing.found = xcalloc(drivers_count(), sizeof(*probing.found));
    probing.arenas = xcalloc(drivers_count(), sizeof(*probing.arenas));
    for (size_t i = 0; i < drivers_count(); i++)
        job_start(&probe, drivers_at(i), &probing.found[i]);
}
