/* A lifecycle as its sandbox changes gateways, and after the database has been away. */
#include "base/text.h"
#include "gateway/audit/entry.h"
#include "gateway/lifecycle/lease.h"
#include "gateway/lifecycle/steps.h"
#include "gateway/snapshot/sweep.h"
#include "proto/wire.h"

#define REASON_MOVING "Moving"

void
lifecycle_take_over(struct sandbox *sandbox)
{
    sandbox->is_mirror = false;
    *sandbox->lifecycle = (struct lifecycle){ 0 };
    sandbox->failure.code = ERROR_NONE;
    sandbox_set_phase(sandbox, PHASE(PROVISIONING), REASON_MOVING);
    sandbox_log(sandbox, LOG_LEVEL_INFO, "taken over from another gateway");
    audit_note("TakeOverSandbox", sandbox, NULL);
    lease_watch(sandbox);
    if (sandbox->driver == NULL && sandbox->record->intent != INTENT__DELETE)
        return;

    if (sandbox->driver != NULL && !text_empty(sandbox->record->snapshot_under_way))
        sweep_snapshot(sandbox->driver, sandbox->record->snapshot_under_way, NULL, NULL);
    lifecycle_pursue(sandbox, sandbox->record->intent);
}

static void
released(void *context, UNUSED const struct error *error)
{
    ((struct sandbox *)context)->lifecycle->saving--;
}

void
lifecycle_release(struct sandbox *sandbox)
{
    sandbox->is_mirror = true;
    if (sandbox->lifecycle->job != NULL)
        sandbox->lifecycle->job->work.cancelled = true;

    /* This comes back after every write that was made for it. */
    sandbox->lifecycle->saving++;
    store_catch_up(released, sandbox);

    if (!sandbox->recorded) {
        error_set(&sandbox->failure, ERROR_ALREADY_EXISTS, "sandbox \"%s\" already exists",
                  sandbox->name);
        return;
    }
    supervision_end(sandbox, "it has moved to another gateway");
    sandbox->failure.code = ERROR_NONE;
    sandbox_announce(sandbox, SANDBOX_MOVED);
    sandbox_set_phase(sandbox, PHASE(PROVISIONING), REASON_MOVING);
}

static bool
is_stored_as(const struct sandbox *sandbox, const SandboxRecord *stored)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice ours = sandbox_row(sandbox, sandbox->record, &arena).body;
    struct slice theirs = wire_pack(stored, &arena);

    return ours.size == theirs.size && memcmp(ours.data, theirs.data, ours.size) == 0;
}

void
lifecycle_mend(struct sandbox *sandbox, const SandboxRecord *stored)
{
    const SandboxRecord *record = sandbox->record;
    struct error ignored;

    if (sandbox->driver == NULL || !sandbox->recorded)
        return;

    lease_watch(sandbox);
    if (!is_stored_as(sandbox, stored))
        step_publish(sandbox);

    if (sandbox->failure.code != ERROR_UNAVAILABLE)
        step_advance(sandbox);
    else if (record->main_exited && supervision_ends_with_main(record) &&
             record->intent == INTENT__RUN)
        (void)step_request(sandbox, INTENT__STOP, &ignored);
    else if (sandbox->link != NULL)
        step_enter(sandbox, sandbox->phase, sandbox->reason);
    else if (!step_is_under_way(sandbox->lifecycle))
        lifecycle_pursue(sandbox, record->intent);
}

bool
lifecycle_is_moving(const struct sandbox *sandbox)
{
    return sandbox->phase == PHASE(PROVISIONING) && text_equal(sandbox->reason, REASON_MOVING);
}
