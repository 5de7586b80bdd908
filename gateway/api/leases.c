/* RenewSandbox. */
#include "base/clock.h"
#include "base/number.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/lifecycle/lease.h"
#include "gateway/sandbox/terms.h"
#include "nacre/leases.pb-c.h"
#include "proto/time.h"

/* Lives in the call's arena. */
struct renewal {
    struct rpc_call *call;
    const char *sandbox_id;
    SandboxTerms before;
    int64_t expires_ms;
};

static void
set_lease(struct sandbox *sandbox, uint64_t lease_ms, int64_t expires_ms)
{
    SandboxRecord *record = sandbox->record;

    if (record->terms == NULL)
        record->terms = wire_new(&sandbox->arena, &sandbox_terms__descriptor);
    record->terms->lease_ms = lease_ms;
    record->terms->lease_expires_ms = expires_ms;
}

static void
saved(void *context, const struct error *error)
{
    const struct renewal *renewal = context;
    struct sandbox *sandbox = sandbox_by_id(renewal->sandbox_id);
    RenewSandboxResponse response = RENEW_SANDBOX_RESPONSE__INIT;

    if (sandbox != NULL) {
        /* A later renewal is not this one's to undo. */
        if (error != NULL && terms_of(sandbox->record)->lease_expires_ms == renewal->expires_ms)
            set_lease(sandbox, renewal->before.lease_ms, renewal->before.lease_expires_ms);
        lease_watch(sandbox);
    }

    response.expiration_time = timestamp_from_ms(rpc_arena(renewal->call), renewal->expires_ms);
    if (error != NULL)
        rpc_fail(renewal->call, error);
    else
        rpc_reply(renewal->call, &response);
}

static int
renew(struct rpc_call *call, const RenewSandboxRequest *request, struct error *error)
{
    struct arena *arena = rpc_arena(call);
    struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, error);

    if (sandbox == NULL)
        return -1;

    const SandboxTerms *terms = terms_of(sandbox->record);
    int64_t lease_ms = request->lease ? duration_to_ms(request->lease) : (int64_t)terms->lease_ms;
    if (request->lease != NULL && (lease_ms <= 0 || (uint64_t)lease_ms > NUMBER_MAX_PERIOD_MS))
        return error_invalid(error, "lease", "must be from 1ms to 3650d");
    if (lease_ms == 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" has no lease to renew; give it one with --lease",
                         sandbox->name);
    if (!sandbox->recorded || sandbox->record->intent == INTENT__DELETE)
        return error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" is being %s",
                         sandbox->name, sandbox->recorded ? "deleted" : "created");

    struct renewal *renewal = arena_new(arena, struct renewal);
    *renewal = (struct renewal){ call, arena_strdup(arena, sandbox->id), *terms,
                                 clock_wall_ms() + lease_ms };
    set_lease(sandbox, (uint64_t)lease_ms, renewal->expires_ms);

    /* To forget a renewal is to delete someone's files. */
    struct store_change change = sandbox_store_change(sandbox, arena);
    store_write(&change, 1, STORE_SURVIVES_POWER_CUT, saved, renewal);
    return 0;
}

void
api_renew_sandbox(struct rpc_call *call, const void *request)
{
    struct error error;

    if (renew(call, request, &error) < 0)
        rpc_fail(call, &error);
}
