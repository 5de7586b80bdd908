/* What a sandbox's supervisor is told, and what becomes of what it says. */
#include "base/clock.h"
#include "base/text.h"
#include "gateway/audit/entry.h"
#include "gateway/egress/egress.h"
#include "gateway/lifecycle/restart.h"
#include "gateway/lifecycle/sleep.h"
#include "gateway/lifecycle/steps.h"
#include "gateway/policy/effective.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/link.h"
#include "gateway/sandbox/sharing.h"
#include "gateway/sandbox/spec.h"
#include "proto/annotations.h"

/* A link that keeps breaking is joined this often, until one has lasted. */
#define MAX_REJOINS 3
#define LASTING_LINK_MS 10000

void
supervision_end(struct sandbox *sandbox, const char *why)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "sandbox \"%s\": %s", sandbox->name, why);
    held_main_end(sandbox);
    egress_close(sandbox);
    link_close(take_pointer(&sandbox->link), &error);
    sleep_end(sandbox);
    arena_free(&sandbox->lifecycle->image_arena);
}

static int
give_orders(struct sandbox *sandbox, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    Link__Configure *orders = spec_configure(sandbox->record, &sandbox->lifecycle->image, &arena);

    orders->max_processes = sandbox->placement.max_processes;
    orders->await_attachment = sandbox->awaits_attachment;
    sandbox->awaits_attachment = false;
    sharing_add_orders(orders, &sandbox->placement, &sandbox->lifecycle->image, &arena);
    grant_add_placeholders(sandbox, orders->main, &arena);
    if (orders->main != NULL && orders->main->n_command > 0) {
        audit_main_started(sandbox, orders->main, NULL, NULL);
        step_save(sandbox, NULL);
    }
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
        supervision_end(sandbox, error.message);
        step_fail(sandbox, PHASE(ERROR), "StartFailed", &error);
    }
    step_advance(sandbox);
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
    step_save(sandbox, policy_saved);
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
    free(sandbox->workdir);
    sandbox->workdir = xstrdup(ready->workdir);
    sandbox->lifecycle->ready_since_ms = clock_steady_ms();
    arena_free(&sandbox->lifecycle->image_arena);
    if (!sandbox->record->main_exited)
        restart_forget(sandbox->record);
    sleep_begin(sandbox, ready->frozen);
    if (ready->holds_main && sandbox->link != NULL)
        held_main_begin(sandbox);
}

bool
supervision_ends_with_main(const SandboxRecord *record)
{
    const char *outlive = MAP_GET(record->metadata, annotations, ANNOTATION_OUTLIVE_COMMAND);

    return restart_is_planned(record) || outlive == NULL || !text_equal(outlive, "true");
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
    audit_main_exited(sandbox, code);
    restart_plan(sandbox);

    if (supervision_ends_with_main(record) && record->intent == INTENT__RUN) {
        audit_note("StopSandbox", sandbox, "reason=its main process exited");
        (void)step_request(sandbox, INTENT__STOP, &ignored);
    } else {
        step_save(sandbox, NULL);
        sandbox_announce(sandbox, SANDBOX_STATUS);
    }
}

static void
supervisor_lost(void *context, const struct error *error)
{
    struct sandbox *sandbox = context;
    struct lifecycle *lifecycle = sandbox->lifecycle;

    supervision_end(sandbox, error->message);
    if (sandbox_is_running(sandbox) &&
        clock_steady_ms() - lifecycle->ready_since_ms > LASTING_LINK_MS)
        lifecycle->rejoins = 0;

    if (error->code != ERROR_UNAVAILABLE || ++lifecycle->rejoins > MAX_REJOINS) {
        step_fail(sandbox, PHASE(ERROR), "SupervisorFailed", error);
        return;
    }

    /* If it has died, the driver's refusal to join says how. */
    if (sandbox_is_running(sandbox))
        step_enter(sandbox, PHASE(PROVISIONING), "Reconnecting");
    step_try(sandbox, ATTEMPT_JOIN);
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
supervisor_used(void *context, bool in_use)
{
    if (in_use)
        sandbox_begin_use(context, USE_CALLS);
    else
        sandbox_end_use(context, USE_CALLS, 0);
}

static const struct link_events events = {
    .greeted = supervisor_greeted,
    .ready = supervisor_ready,
    .main_exited = main_exited,
    .outbound = supervisor_dialled,
    .allows_lookup = supervisor_looked_up,
    .in_use = supervisor_used,
    .lost = supervisor_lost,
};

void
supervision_begin(struct sandbox *sandbox, struct job *job)
{
    struct lifecycle *lifecycle = sandbox->lifecycle;

    lifecycle->image = *(struct driver_link *)job->output;
    lifecycle->image_arena = job->work.arena;
    job->work.arena = (struct arena){ 0 };
    sandbox->link = link_open(lifecycle->image.fd, &events, sandbox);
}

void
supervision_inherit(struct sandbox *sandbox, const struct standby *standby)
{
    struct lifecycle *lifecycle = sandbox->lifecycle;

    lifecycle->image = standby->image;
    lifecycle->image_arena = standby->arena;
    lifecycle->hello = standby->hello;
    sandbox->link = standby->link;
    link_hand_over(sandbox->link, &events, sandbox);
}

void
supervision_answer_standby(struct sandbox *sandbox)
{
    const Link__Hello *hello = take_pointer(&sandbox->lifecycle->hello);
    struct error error;

    if (sandbox->link != NULL && supervisor_greeted(sandbox, hello, &error) < 0)
        supervisor_lost(sandbox, &error);
}
