#include "gateway/lifecycle/mirror.h"

#include "base/table.h"
#include "base/text.h"
#include "gateway/lifecycle/steps.h"
#include "gateway/loop.h"
#include "gateway/policy/drafts.h"
#include "gateway/policy/ledger.h"
#include "gateway/service/exposure.h"
#include "proto/wire.h"

/* Only for a sandbox that was lost in the middle of a step, which has been told to give up. */
#define RETRY_MS 20

#define REASON_ORPHANED "GatewayDown"

/* The last news of a row, until nothing is under way that points into its sandbox. */
struct update {
    struct arena arena;
    const char *workspace;
    const char *name;
    const char *owner;
    const SandboxRecord *record; /* NULL if the row has gone */
};

/* A write that keeps its mirror as it is, by counting as `saving`. */
struct write {
    struct sandbox *sandbox;
    char holder[STORE_GATEWAY_SIZE];
    store_written *done;
    void *context;
};

static struct table updates;
static struct timer *retry_timer;
static void (*report_lost)(struct driver *);

static char *
key_of(const char *workspace, const char *name)
{
    return xasprintf("%s/%s", workspace, name);
}

static void
forget_update(const char *workspace, const char *name)
{
    cleanup_free char *key = key_of(workspace, name);
    cleanup_free struct update *update = table_remove(&updates, key);

    if (update != NULL)
        arena_free(&update->arena);
}

static void
show_state(struct sandbox *sandbox)
{
    static const SandboxState unheard = SANDBOX_STATE__INIT;
    const SandboxState *state = sandbox->record->state ? sandbox->record->state : &unheard;
    bool is_known = protobuf_c_enum_descriptor_get_value(&sandbox_phase__descriptor, state->phase);

    sandbox->phase = is_known ? state->phase : PHASE(UNKNOWN);
    sandbox->reason = state->reason;
    sandbox->phase_since_ms = state->since_ms;
    error_set(&sandbox->failure, (enum error_code)state->failure_code, "%s", state->failure);
    free(sandbox->confinement);
    sandbox->confinement = xstrdup(state->confinement);
}

void
mirror_set_orphaned(struct sandbox *sandbox, bool is_orphaned)
{
    if (is_orphaned) {
        sandbox->phase = PHASE(UNKNOWN);
        sandbox->reason = REASON_ORPHANED;
    } else if (sandbox->phase == PHASE(UNKNOWN)) {
        show_state(sandbox);
    }
}

/* The phase does not tell: one that only a newer release knows shows as Unknown too. */
bool
mirror_is_orphaned(const struct sandbox *sandbox)
{
    return !sandbox_is_held(sandbox) && sandbox->phase == PHASE(UNKNOWN) &&
           text_equal(sandbox->reason, REASON_ORPHANED) && !mirror_is_changing(sandbox);
}

/* For a mirror whose record is new. */
static void
settle(struct sandbox *sandbox)
{
    if (text_equal(sandbox->record->holder, store_gateway())) {
        lifecycle_take_over(sandbox);
        return;
    }
    show_state(sandbox);
    sandbox_announce(sandbox, SANDBOX_STATUS);
}

struct sandbox *
mirror_add(const SandboxRecord *record, const char *owner)
{
    struct sandbox *sandbox = lifecycle_adopt(record, owner);

    if (!sandbox_is_held(sandbox))
        show_state(sandbox);
    return sandbox;
}

static void
remove_mirror(struct sandbox *sandbox)
{
    if (sandbox->driver != NULL && text_equal(sandbox->record->holder, store_gateway()))
        report_lost(sandbox->driver);
    ledger_forget(sandbox);
    drafts_forget(sandbox);
    exposures_forget(sandbox);
    sandbox_remove(sandbox);
}

static void
replace_record(struct sandbox *sandbox, const SandboxRecord *record)
{
    sandbox_replace_record(sandbox, record);
    settle(sandbox);
}

/* Returns false if it must wait. */
static bool
apply(const struct update *update)
{
    struct sandbox *sandbox = sandbox_by_name(update->workspace, update->name);
    const SandboxRecord *record = update->record;
    bool is_same =
        sandbox != NULL && record != NULL && text_equal(record->metadata->id, sandbox->id);

    if (sandbox != NULL && sandbox_is_held(sandbox)) {
        if (record == NULL && !sandbox->recorded)
            return true;
        if (is_same && text_equal(record->holder, store_gateway())) {
            lifecycle_mend(sandbox, record);
            return true;
        }
        lifecycle_release(sandbox);
    }
    if (sandbox != NULL && step_is_under_way(sandbox->lifecycle))
        return false;

    if (sandbox != NULL && !is_same)
        remove_mirror(sandbox);
    if (is_same)
        replace_record(sandbox, record);
    else if (record != NULL)
        mirror_add(record, update->owner);
    return true;
}

static void
apply_all(UNUSED void *context)
{
    cleanup_free void **all = table_values(&updates);

    for (size_t i = 0, count = updates.count; i < count; i++) {
        const struct update *update = all[i];

        if (apply(update))
            forget_update(update->workspace, update->name);
    }
    if (updates.count > 0)
        timer_start(retry_timer, RETRY_MS);
}

/* A row that cannot be read is fatal: passing over it would sweep its sandbox away. */
static void
follow(UNUSED void *context, const struct store_change *change)
{
    struct update *update = xcalloc(1, sizeof(*update));
    cleanup_free char *key = key_of(change->row.workspace, change->row.name);
    struct error error;

    update->workspace = arena_strdup(&update->arena, change->row.workspace);
    update->name = arena_strdup(&update->arena, change->row.name);
    if (change->action == STORE_PUT) {
        update->owner = arena_strdup(&update->arena, change->row.owner);
        update->record = sandbox_read_row(&change->row, &update->arena, &error);
        if (update->record == NULL)
            log_fatal("%s", error.message);
    }

    forget_update(update->workspace, update->name);
    table_put(&updates, key, update);
    store_after_news(apply_all);
}

void
mirrors_follow(void (*lost)(struct driver *))
{
    report_lost = lost;
    retry_timer = timer_new(apply_all, NULL);
    store_follow("sandbox", follow, NULL);
}

bool
mirror_is_changing(const struct sandbox *sandbox)
{
    cleanup_free char *key = key_of(sandbox->workspace, sandbox->name);

    return step_is_under_way(sandbox->lifecycle) || table_get(&updates, key) != NULL;
}

bool
mirror_is_expected(const char *id)
{
    cleanup_free void **all = table_values(&updates);

    for (size_t i = 0; i < updates.count; i++) {
        const SandboxRecord *record = ((const struct update *)all[i])->record;

        if (record != NULL && text_equal(record->metadata->id, id))
            return true;
    }
    return false;
}

static struct write *
begin_write(struct sandbox *sandbox)
{
    struct write *write = xcalloc(1, sizeof(*write));

    write->sandbox = sandbox;
    sandbox->lifecycle->saving++;
    return write;
}

/* What has been heard of the row meanwhile is older than a write that has succeeded. */
static bool
end_write(const struct write *write, const struct error *error)
{
    write->sandbox->lifecycle->saving--;
    if (error == NULL)
        forget_update(write->sandbox->workspace, write->sandbox->name);
    return error == NULL;
}

static void
assigned(void *context, const struct error *error)
{
    cleanup_free struct write *write = context;
    struct sandbox *sandbox = write->sandbox;

    if (end_write(write, error)) {
        sandbox->record->holder = arena_strdup(&sandbox->record_arena, write->holder);
        settle(sandbox);
    }
}

void
mirror_assign(struct sandbox *sandbox, const char *holder)
{
    cleanup_arena struct arena arena = { 0 };

    lifecycle_release(sandbox);

    struct write *write = begin_write(sandbox);
    SandboxRecord record = *sandbox->record;
    (void)snprintf(write->holder, sizeof(write->holder), "%s", holder);
    record.holder = holder;

    struct store_change change = { STORE_PUT, sandbox_row(sandbox, &record, &arena) };
    store_write(&change, 1, STORE_SURVIVES_CRASH, assigned, write);
}

static void
discarded(void *context, const struct error *error)
{
    cleanup_free struct write *write = context;
    const struct sandbox *sandbox = write->sandbox;

    /* Others may be deleting it too, so it goes the way of all news. */
    if (end_write(write, error)) {
        follow(NULL,
               &(struct store_change){
                   STORE_DELETE, { .workspace = sandbox->workspace, .name = sandbox->name } });
    }
    write->done(write->context, error);
}

void
mirror_discard(struct sandbox *sandbox, store_written *done, void *context)
{
    struct write *write = begin_write(sandbox);

    write->done = done;
    write->context = context;
    step_delete_rows(sandbox, discarded, write);
}
