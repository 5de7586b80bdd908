#include "gateway/rotation/refresh.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "gateway/audit/entry.h"
#include "gateway/loop.h"
#include "gateway/provider/draft.h"
#include "gateway/rotation/oauth.h"
#include "gateway/rotation/provider_change.h"
#include "gateway/rpc/drain.h"

#define MAX_AT_ONCE 8
#define ANSWER_MS (30 * 1000)
#define CLAIM_MS (120 * 1000)
#define SHORTEST_WAIT_MS 1000
#define LONGEST_WAIT_MS (300 * 1000)

/* The wall clock may jump, as after a laptop's sleep, and a timer would not notice. */
#define LONGEST_NAP_MS (30 * 1000)

struct waiter {
    refresh_done *done;
    void *context;
    struct waiter *next;
};

/* One renewal: claim, ask, record. */
struct renewal {
    struct arena arena;
    const char *workspace, *name, *key;
    struct waiter *waiters;
    LIST_ENTRY(renewal) entry;

    struct change change;
    struct arena scratch; /* the change's */
    struct timer *timer;

    const RefreshState *claimed;
    RefreshGrant *grant;
    int64_t asked_ms;

    /* The worker's, while it asks. */
    struct arena answer_arena;
    struct oauth_answer answer;
    struct error failure;
    atomic_bool is_late;
};

static LIST_HEAD(, renewal) renewals = LIST_HEAD_INITIALIZER(renewals);
static size_t n_renewals;
static struct timer *schedule;

static void
reconsider(void)
{
    timer_start(schedule, 0);
}

static struct slice
context_of(const Provider *provider, const RefreshState *state, struct arena *arena)
{
    const char *text = arena_printf(arena, "refresh %s %s", provider->metadata->id, state->key);

    return (struct slice){ (const uint8_t *)text, strlen(text) };
}

int
refresh_seal(RefreshState *state, const Provider *provider, const RefreshGrant *grant,
             struct arena *arena, struct error *error)
{
    const struct vault *vault = providers_vault(error);

    if (vault == NULL)
        return -1;

    struct slice sealed =
        vault_seal(vault, wire_pack(grant, arena), context_of(provider, state, arena), arena);
    state->sealed = (ProtobufCBinaryData){ sealed.size, (uint8_t *)sealed.data };
    return 0;
}

static RefreshGrant *
unseal(const RefreshState *state, const Provider *provider, struct arena *arena,
       struct error *error)
{
    const struct vault *vault = providers_vault(error);
    struct slice sealed = { state->sealed.data, state->sealed.len }, plain;

    if (vault == NULL)
        return NULL;
    if (vault_unseal(vault, sealed, context_of(provider, state, arena), arena, &plain))
        return wire_unpack(&refresh_grant__descriptor, plain, arena, error);

    error_set(error, ERROR_DATA_LOSS, "its record has been altered or damaged; configure it again");
    return NULL;
}

static bool
is_claimed_elsewhere(const RefreshState *state)
{
    return state->claimed_until_ms > clock_wall_ms() &&
           !text_equal(state->claimed_by, store_gateway());
}

static void
end(struct renewal *renewal, const struct error *error)
{
    LIST_REMOVE(renewal, entry);
    n_renewals--;
    drain_release();
    for (const struct waiter *waiter = renewal->waiters; waiter != NULL; waiter = waiter->next)
        waiter->done(waiter->context, error);

    timer_free(renewal->timer);
    arena_free(&renewal->answer_arena);
    arena_free(&renewal->scratch);
    arena_free(&renewal->arena);
    free(renewal);
    reconsider();
}

static void
begin_change(struct renewal *renewal, const struct change_steps *steps)
{
    arena_free(&renewal->scratch);
    renewal->scratch.secret = true;
    renewal->change = (struct change){ .arena = &renewal->scratch, .owner = renewal };
    change_queue(&renewal->change, steps);
}

/* The provider in the clear, and a copy of the state, as they are stored now. */
static Provider *
read_now(const struct renewal *renewal, struct arena *arena, RefreshState **state,
         struct error *error)
{
    const struct provider *provider = provider_find(renewal->workspace, renewal->name);
    const RefreshState *stored = provider == NULL ? NULL : provider_refresh(provider, renewal->key);

    if (stored == NULL) {
        error_set(error, ERROR_NOT_FOUND, "its refresh has been deleted");
        return NULL;
    }
    *state = wire_copy(stored, arena);
    return provider_unseal(provider, arena, error);
}

static void
note_failure(const struct renewal *renewal, RefreshState *state)
{
    int64_t wait_ms = (int64_t)SHORTEST_WAIT_MS << MIN(state->failures + 1, 16U);

    state->failures++;
    state->failed_ms = clock_wall_ms();
    state->failure = text_escaped(renewal->change.arena, renewal->failure.message);
    state->failure_code = renewal->answer.failure_code;
    state->recovery = renewal->answer.recovery;
    state->next_ms = state->failed_ms + MIN(wait_ms, LONGEST_WAIT_MS);
}

static int
note_token(const struct renewal *renewal, RefreshState *state, Provider *draft, struct error *error)
{
    const struct oauth_answer *answer = &renewal->answer;
    int64_t lead_ms = oauth_lead_ms(renewal->grant, answer->lifetime_ms);

    state->failures = 0;
    state->last_ms = MAX(clock_wall_ms(), state->last_ms + 1);
    state->expires_ms = renewal->asked_ms + answer->lifetime_ms;
    state->next_ms = MAX(state->expires_ms - lead_ms, state->last_ms + SHORTEST_WAIT_MS);
    draft->metadata->resource_version++;
    return draft_set(draft, renewal->key, answer->access_token, state->expires_ms,
                     renewal->change.arena, error);
}

static int
plan_record(struct change *change, struct error *error)
{
    struct renewal *renewal = change->owner;
    RefreshState *state;
    Provider *draft = read_now(renewal, change->arena, &state, error);

    if (draft == NULL)
        return -1;
    if (!text_equal(state->epoch, renewal->claimed->epoch))
        return error_set(error, ERROR_ABORTED, "it has been configured anew meanwhile");

    /* A write that seemed to fail was made, or the claim ran out and another has succeeded. */
    if (state->last_ms != renewal->claimed->last_ms)
        return 0;

    state->claimed_until_ms = 0;
    if (renewal->answer.access_token == NULL)
        note_failure(renewal, state);
    else if (note_token(renewal, state, draft, error) < 0)
        return -1;

    if (renewal->answer.refresh_token != NULL) {
        MAP_PUT(&renewal->arena, renewal->grant, material, "refresh_token",
                renewal->answer.refresh_token);
        if (refresh_seal(state, draft, renewal->grant, change->arena, error) < 0)
            return -1;
    }
    return change_put_refresh(change, draft, renewal->key, state, error);
}

static void record(void *context);

/* The old refresh token is spent, so the new one is kept until the database takes it. */
static void
recorded(struct change *change, const struct error *error)
{
    struct renewal *renewal = change->owner;

    if (error != NULL && change->write.row.kind != NULL && !change->is_stored) {
        timer_free(renewal->timer);
        renewal->timer = timer_new(record, renewal);
        timer_start(renewal->timer, error->code == ERROR_ABORTED ? 0 : SHORTEST_WAIT_MS);
        return;
    }

    /* Or a token that cannot be stored would be asked for without a pause. */
    struct provider *provider = provider_find(renewal->workspace, renewal->name);
    if (error != NULL && !change->is_stored && provider != NULL)
        provider->rests_until_ms = clock_wall_ms() + SHORTEST_WAIT_MS;
    end(renewal, renewal->answer.access_token == NULL ? &renewal->failure : error);
}

static void
record(void *context)
{
    static const struct change_steps steps = { plan_record, change_install, change_discard,
                                               recorded };

    begin_change(context, &steps);
}

static void
ask(void *context)
{
    struct renewal *renewal = context;

    oauth_ask(renewal->grant, &renewal->is_late, &renewal->answer_arena, &renewal->answer,
              &renewal->failure);
}

static void
answered(void *context)
{
    struct renewal *renewal = context;
    struct audit_entry *entry = audit_begin("RefreshProviderCredential", "", NULL);
    bool failed = renewal->answer.access_token == NULL;

    if (failed)
        log_warn("cannot refresh %s of provider %s/%s, so it stays as it is: %s", renewal->key,
                 renewal->workspace, renewal->name, renewal->failure.message);
    else
        log_info("refreshed %s of provider %s/%s", renewal->key, renewal->workspace, renewal->name);

    audit_set_sandbox(entry, renewal->workspace, "", "");
    audit_add_argument(entry, arena_printf(&renewal->arena, "provider=%s", renewal->name));
    audit_add_argument(entry, arena_printf(&renewal->arena, "credential_key=%s", renewal->key));
    audit_end(entry, failed ? &renewal->failure : NULL);

    timer_stop(renewal->timer);
    record(renewal);
}

static void
give_up(void *context)
{
    ((struct renewal *)context)->is_late = true;
}

static int
plan_claim(struct change *change, struct error *error)
{
    struct renewal *renewal = change->owner;
    RefreshState *state;
    const Provider *draft = read_now(renewal, &renewal->arena, &state, error);

    if (draft == NULL || (renewal->grant = unseal(state, draft, &renewal->arena, error)) == NULL)
        return -1;
    if (is_claimed_elsewhere(state) ||
        (renewal->waiters == NULL && state->next_ms > clock_wall_ms()))
        return error_set(error, ERROR_ABORTED, "another gateway is refreshing it; try again");

    state->claimed_by = store_gateway();
    state->claimed_until_ms = clock_wall_ms() + CLAIM_MS;
    renewal->claimed = state;
    return change_put_refresh(change, draft, renewal->key, state, error);
}

static void
apply_claim(struct change *change)
{
    provider_install(change->subject);
}

static void
claimed(struct change *change, const struct error *error)
{
    struct renewal *renewal = change->owner;
    struct provider *provider = provider_find(renewal->workspace, renewal->name);

    if (error == NULL) {
        renewal->asked_ms = clock_wall_ms();
        renewal->timer = timer_new(give_up, renewal);
        timer_start(renewal->timer, ANSWER_MS);
        loop_work(ask, answered, renewal);
        return;
    }

    bool passes = error->code == ERROR_ABORTED || error->code == ERROR_UNAVAILABLE;
    if (provider != NULL)
        provider->rests_until_ms = clock_wall_ms() + (passes ? SHORTEST_WAIT_MS : LONGEST_WAIT_MS);
    if (!passes)
        log_warn("cannot refresh %s of provider %s/%s: %s", renewal->key, renewal->workspace,
                 renewal->name, error->message);
    end(renewal, error);
}

static void
claim(void *context)
{
    static const struct change_steps steps = { plan_claim, apply_claim, change_discard, claimed };

    begin_change(context, &steps);
}

static struct renewal *
find(const struct provider *provider, const char *key)
{
    struct renewal *renewal;

    LIST_FOREACH(renewal, &renewals, entry) {
        if (text_equal(renewal->workspace, provider->workspace) &&
            text_equal(renewal->name, provider->name) && text_equal(renewal->key, key))
            break;
    }
    return renewal;
}

static struct renewal *
begin(const struct provider *provider, const char *key)
{
    struct renewal *renewal = xcalloc(1, sizeof(*renewal));

    renewal->arena.secret = renewal->answer_arena.secret = true;
    renewal->workspace = arena_strdup(&renewal->arena, provider->workspace);
    renewal->name = arena_strdup(&renewal->arena, provider->name);
    renewal->key = arena_strdup(&renewal->arena, key);
    LIST_INSERT_HEAD(&renewals, renewal, entry);
    n_renewals++;
    drain_hold();
    loop_post(claim, renewal);
    return renewal;
}

void
refresh_now(const struct provider *provider, const char *key, refresh_done *done, void *context)
{
    struct renewal *renewal = find(provider, key);

    if (renewal == NULL)
        renewal = begin(provider, key);

    struct waiter *waiter = arena_new(&renewal->arena, struct waiter);
    *waiter = (struct waiter){ done, context, renewal->waiters };
    renewal->waiters = waiter;
}

static void
begin_what_is_due(UNUSED void *context)
{
    int64_t now_ms = clock_wall_ms(), first_ms = INT64_MAX;

    for (const struct provider *provider = NULL; (provider = provider_next(provider));) {
        for (size_t i = 0; i < provider->record.n_refreshes; i++) {
            const RefreshState *state = provider->record.refreshes[i];
            int64_t due_ms = MAX(state->next_ms, provider->rests_until_ms);

            if (is_claimed_elsewhere(state))
                due_ms = MAX(due_ms, state->claimed_until_ms);
            if (due_ms > now_ms)
                first_ms = MIN(first_ms, due_ms);
            else if (n_renewals < MAX_AT_ONCE && !drain_has_begun() &&
                     find(provider, state->key) == NULL)
                begin(provider, state->key);
        }
    }
    if (first_ms != INT64_MAX)
        timer_start(schedule, (uint64_t)MIN(first_ms - now_ms, LONGEST_NAP_MS));
}

void
refresh_start(void)
{
    schedule = timer_new(begin_what_is_due, NULL);
    providers_watch_refreshes(reconsider);
    reconsider();
}
