#include "gateway/lifecycle/lease.h"

#include "base/clock.h"
#include "base/table.h"
#include "gateway/audit/entry.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/loop.h"
#include "gateway/sandbox/terms.h"

/* Timers stand still while the host sleeps, and leases do not. */
#define MAX_WAIT_MS 60000

/* For an expired sandbox that is not this gateway's to delete, or not yet. */
#define RETRY_MS 1000

struct lease {
    struct sandbox_observer observer;
    struct timer *timer;
};

static struct table by_sandbox_id;

static int64_t
time_left_ms(const struct sandbox *sandbox)
{
    return terms_of(sandbox->record)->lease_expires_ms - clock_wall_ms();
}

static void
arm(struct lease *lease)
{
    int64_t left_ms = time_left_ms(lease->observer.sandbox);

    timer_start(lease->timer, (uint64_t)MAX(0, MIN(left_ms, MAX_WAIT_MS)));
}

static void
check(void *context)
{
    struct lease *lease = context;
    struct sandbox *sandbox = lease->observer.sandbox;
    struct error ignored;

    if (sandbox->record->intent == INTENT__DELETE)
        return;

    if (time_left_ms(sandbox) > 0) {
        arm(lease);
    } else if (!sandbox_is_held(sandbox) || !sandbox->recorded ||
               lifecycle_request(sandbox, INTENT__DELETE, &ignored) < 0) {
        timer_start(lease->timer, RETRY_MS);
    } else {
        sandbox_log(sandbox, LOG_LEVEL_INFO, "its lease has run out");
        audit_note("ExpireLease", sandbox, NULL);
    }
}

static void
notify(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    struct lease *lease = CONTAINER_OF(observer, struct lease, observer);

    if (news == SANDBOX_GONE) {
        timer_free(lease->timer);
        free(table_remove(&by_sandbox_id, sandbox->id));
    }
}

void
lease_watch(struct sandbox *sandbox)
{
    struct lease *lease = table_get(&by_sandbox_id, sandbox->id);

    if (terms_of(sandbox->record)->lease_expires_ms == 0) {
        if (lease != NULL)
            timer_stop(lease->timer);
        return;
    }

    if (lease == NULL) {
        lease = xcalloc(1, sizeof(*lease));
        lease->observer.notify = notify;
        lease->timer = timer_new(check, lease);
        table_put(&by_sandbox_id, sandbox->id, lease);
        sandbox_observe(sandbox, &lease->observer);
    }
    arm(lease);
}
