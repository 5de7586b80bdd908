#include "gateway/egress/lookups.h"

#include "base/text.h"
#include "gateway/egress/decisions.h"
#include "gateway/loop.h"
#include "gateway/policy/effective.h"
#include "policy/decide.h"
#include "policy/host.h"

#define MAX_LOGGED_A_SECOND 100

static void
sum_up(void *context)
{
    struct lookups *lookups = context;
    Egress__Decision summary = EGRESS__DECISION__INIT;

    if (lookups->denied > MAX_LOGGED_A_SECOND) {
        summary.dropped = lookups->denied - MAX_LOGGED_A_SECOND;
        summary.reason = "too many look-ups were denied in one second";
        decisions_log(lookups->sandbox, &summary);
    }
    lookups->denied = 0;
}

static void
log_denial(struct lookups *lookups, const char *name, const char *reason)
{
    if (lookups->summary == NULL)
        lookups->summary = timer_new(sum_up, lookups);
    if (lookups->denied == 0)
        timer_start(lookups->summary, 1000);
    if (++lookups->denied <= MAX_LOGGED_A_SECOND)
        decisions_log_denied_lookup(lookups->sandbox, name, reason);
}

static int
compile(struct lookups *lookups, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const SandboxPolicy *policy = effective_policy(lookups->sandbox, &arena);

    if (policy == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION, "the sandbox has no policy");

    lookups_forget(lookups);
    lookups->policy = policy_compile(&lookups->arena, policy, NULL, error);
    return lookups->policy == NULL ? -1 : 0;
}

static int
judge(struct lookups *lookups, const char *name, struct error *error)
{
    char host[HOST_SIZE];

    if (host_normalize(name, strlen(name), host, error) < 0)
        return -1;

    /* It is never resolved, and with no route the refusal of a request says more than we could. */
    if (text_equal(host, "inference.local"))
        return 0;
    if (lookups->policy == NULL && compile(lookups, error) < 0)
        return -1;

    struct policy_decision decision = policy_decide_lookup(lookups->policy, host);
    if (decision.verdict == POLICY_DENY)
        return error_set(error, ERROR_PERMISSION_DENIED, "%s", decision.reason);
    return 0;
}

bool
lookups_allow(struct lookups *lookups, struct sandbox *sandbox, const char *name)
{
    struct error error;

    lookups->sandbox = sandbox;
    if (judge(lookups, name, &error) == 0)
        return true;

    log_denial(lookups, name, error.message);
    return false;
}

void
lookups_forget(struct lookups *lookups)
{
    arena_free(&lookups->arena);
    lookups->policy = NULL;
}

void
lookups_free(struct lookups *lookups)
{
    lookups_forget(lookups);
    timer_free(take_pointer(&lookups->summary));
}
