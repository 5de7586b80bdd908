#include "gateway/access/allowance.h"

#include <inttypes.h>

#include "base/clock.h"
#include "gateway/access/clients.h"
#include "gateway/sandbox/sandbox.h"

/* It drains at the allowed rate, and a call that would overfill it is refused. */
struct bucket {
    double calls;
    int64_t time_ms;
};

static const struct gateway_config *config;
static struct table buckets; /* by name */

void
allowance_configure(const struct gateway_config *settings)
{
    config = settings;
}

static const ClientLimits *
own_limits(const struct rpc_caller *caller)
{
    static const ClientLimits none = CLIENT_LIMITS__INIT;
    const ClientRecord *record = client_get(caller->name);

    return record == NULL || record->limits == NULL ? &none : record->limits;
}

int
allowance_take_call(const struct rpc_caller *caller, struct error *error)
{
    uint64_t own = own_limits(caller)->rate_limit_requests;
    uint64_t limit = own != 0 ? own : config->rate_limit_requests;
    uint64_t seconds = config->rate_limit_window_seconds;

    if (limit == 0 || seconds == 0 || caller->is_relayed)
        return 0;

    struct bucket *bucket = table_get(&buckets, caller->name);
    if (bucket == NULL) {
        /* The clients are bounded, but not the subjects of tokens. */
        if (buckets.count > 2 * CLIENTS_MAX)
            table_free(&buckets, free);
        bucket = xcalloc(1, sizeof(*bucket));
        table_put(&buckets, caller->name, bucket);
    }

    int64_t now = clock_steady_ms();
    double drained = (double)(now - bucket->time_ms) * (double)limit / (1000.0 * (double)seconds);
    *bucket = (struct bucket){ MAX(bucket->calls - drained, 0), now };

    if (bucket->calls + 1 > (double)limit)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "\"%s\" is over its rate limit of %" PRIu64 " calls in %" PRIu64
                         " s; slow down and try again",
                         caller->name, limit, seconds);
    bucket->calls++;
    return 0;
}

uint64_t
allowance_quota(const struct rpc_caller *caller)
{
    uint64_t own = own_limits(caller)->max_sandboxes;

    return own != 0 || caller->role == ROLE_ADMIN ? own : config->client_max_sandboxes;
}

int
allowance_check_sandboxes(const struct rpc_caller *caller, struct error *error)
{
    uint64_t limit = allowance_quota(caller);

    if (limit == 0 || sandbox_count_of_owner(caller->name) < limit)
        return 0;

    return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                     "\"%s\" has reached its quota of %" PRIu64 " sandboxes; delete one first",
                     caller->name, limit);
}
