/*
 * UpdateConfig. A change is planned, stored, put in force and only then answered, so a client that
 * asks for its status finds it loaded. Changes take turns until they are stored: each is planned
 * from what the one before it left, and no merge is lost.
 */
#include "gateway/api/config_update.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/describe.h"
#include "gateway/egress/egress.h"
#include "proto/map.h"

/* Lives in the call's arena. */
struct update {
    TAILQ_ENTRY(update) entry;
    struct rpc_call *call;
    const void *request;
    update_planner *planner;

    const char *sandbox_id; /* NULL for a global update */
    struct update_plan plan;
    UpdateConfigResponse response;

    size_t refreshing;
    struct error failure;
};

static TAILQ_HEAD(, update) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static bool writing;

static void take_turns(void);

/* NULL for a global update, and once the sandbox has gone. */
static struct sandbox *
sandbox_of(const struct update *update)
{
    return update->sandbox_id == NULL ? NULL : sandbox_by_id(update->sandbox_id);
}

static void
refreshed(void *context, const struct error *error)
{
    struct update *update = context;
    struct sandbox *sandbox = sandbox_of(update);

    if (error != NULL)
        update->failure = *error;
    if (--update->refreshing > 0)
        return;

    const struct error *failure = update->failure.code == ERROR_NONE ? NULL : &update->failure;
    if (update->response.version != 0 && (sandbox != NULL || update->sandbox_id == NULL))
        ledger_settle(sandbox, update->response.version, failure);
    if (sandbox != NULL && update->plan.change.differs)
        sandbox_announce(sandbox, SANDBOX_STATUS);

    if (failure == NULL) {
        rpc_reply(update->call,
                  update->plan.reply != NULL ? update->plan.reply : &update->response);
        return;
    }
    error_wrap(&update->failure, "the change is stored, but it is not in force");
    rpc_fail(update->call, &update->failure);
}

static void
refresh(struct update *update, struct sandbox *sandbox)
{
    const struct change *change = &update->plan.change;
    const char *caller = rpc_caller(update->call)->name;
    const char *level = update->sandbox_id == NULL ? "global " : "";

    if (change->adds_revision) {
        sandbox_log(sandbox, LOG_LEVEL_INFO, "%s set %spolicy version %" PRIu32 " (hash %.12s)",
                    caller, level, update->response.version, update->response.policy_hash);
        for (size_t i = 0; i < change->warnings.count; i++)
            sandbox_log(sandbox, LOG_LEVEL_WARN, "policy: %s", change->warnings.items[i]);
    } else if (change->differs && !text_empty(update->plan.setting_key)) {
        sandbox_log(sandbox, LOG_LEVEL_INFO, "%s %s the %ssetting %s", caller,
                    change->deletes ? "deleted" : "set", level, update->plan.setting_key);
    }

    update->refreshing++;
    egress_refresh(sandbox, refreshed, update);
}

static void
fill_response(struct update *update, const struct sandbox *sandbox)
{
    struct arena *arena = rpc_arena(update->call);
    const LedgerRecord *record = ledger_read(sandbox, arena);
    UpdateConfigResponse response = UPDATE_CONFIG_RESPONSE__INIT;

    response.deleted = update->plan.change.deletes;
    response.settings_revision = record->settings_revision;
    if (text_empty(update->plan.setting_key)) {
        response.version = ledger_revision(record, 0)->version;
        response.policy_hash = ledger_revision(record, 0)->policy_hash;
    }

    const ObjectMeta *metadata =
        sandbox == NULL ? NULL : sandbox_describe(sandbox, arena)->metadata;
    for (size_t i = 0; metadata != NULL && i < metadata->n_annotations; i++)
        MAP_PUT(arena, &response, annotations, metadata->annotations[i]->key,
                metadata->annotations[i]->value);

    update->response = *(UpdateConfigResponse *)wire_copy(&response, arena);
}

/* Even if nothing differs: the same change may have been stored just now, and not yet bind. */
static void
put_in_force(struct update *update)
{
    struct sandbox *sandbox = sandbox_of(update);

    fill_response(update, sandbox);

    update->refreshing = 1;
    if (sandbox != NULL) {
        refresh(update, sandbox);
    } else {
        while ((sandbox = sandbox_next(sandbox)) != NULL)
            refresh(update, sandbox);
    }
    refreshed(update, NULL);
}

static void
written(void *context, const struct error *error)
{
    struct update *update = context;

    if (update->plan.stored != NULL)
        update->plan.stored(update->sandbox_id, error == NULL);

    if (error != NULL)
        rpc_fail(update->call, error);
    else if (update->plan.change.differs)
        put_in_force(update);
    else
        rpc_reply(update->call, update->plan.reply);

    writing = false;
    take_turns();
}

static void
begin(struct update *update)
{
    struct update_plan *plan = &update->plan;
    struct error error;

    if (update->planner(update->call, update->request, plan, &error) < 0) {
        rpc_fail(update->call, &error);
        return;
    }

    const struct store_change *row = plan->stored != NULL ? &plan->row : NULL;
    if (plan->sandbox != NULL)
        update->sandbox_id = arena_strdup(rpc_arena(update->call), plan->sandbox->id);

    writing = plan->change.differs || row != NULL;
    if (plan->change.differs)
        ledger_write(plan->sandbox, plan->change.next, row, written, update);
    else if (row != NULL)
        store_write(row, 1, STORE_SURVIVES_POWER_CUT, written, update);
    else
        put_in_force(update);
}

static void
take_turns(void)
{
    for (struct update *update; !writing && (update = TAILQ_FIRST(&waiting)) != NULL;) {
        TAILQ_REMOVE(&waiting, update, entry);
        begin(update);
    }
}

void
update_enqueue(struct rpc_call *call, const void *request, update_planner *planner)
{
    struct update *update = arena_new(rpc_arena(call), struct update);

    update->call = call;
    update->request = request;
    update->planner = planner;
    TAILQ_INSERT_TAIL(&waiting, update, entry);
    take_turns();
}

static int
plan_update(struct rpc_call *call, const void *message, struct update_plan *plan,
            struct error *error)
{
    const UpdateConfigRequest *request = message;

    plan->setting_key = request->setting_key;
    if (scope_sandbox_or_global(call, request->workspace_scope, request->sandbox, request->global,
                                &plan->sandbox, error) < 0)
        return -1;
    return change_plan(&plan->change, plan->sandbox, request, rpc_arena(call), error);
}

void
api_update_config(struct rpc_call *call, const void *request)
{
    update_enqueue(call, request, plan_update);
}
