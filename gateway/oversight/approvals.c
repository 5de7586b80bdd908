#include "gateway/oversight/approvals.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/audit/entry.h"
#include "gateway/loop.h"
#include "gateway/oversight/quota.h"
#include "gateway/sandbox/sandbox.h"
#include "proto/time.h"

#define ID_BYTES 6

/* How long a decision waits for its caller to try again. */
#define DECISION_LIFETIME_MS ((int64_t)15 * 60 * 1000)

/* Kept only so that a second decision is told of the first. */
#define MAX_COLLECTED 256
#define COLLECTED_LIFETIME_MS ((int64_t)3600 * 1000)

/* Also how long another gateway's new sandbox is given to become known here. */
#define REVIEW_MS 10000
#define RETRY_MS 1000

struct edit {
    char *id;
    store_written *done;
    void *context;
};

static void changed_elsewhere(const char *workspace, const char *id, const void *before,
                              const void *after);

static struct collection approvals = { .kind = "approval",
                                       .type = &approval_record__descriptor,
                                       .changed = changed_elsewhere };
static struct table edits; /* the last that is under way, for each id */
static TAILQ_HEAD(, approvals_subscriber) subscribers = TAILQ_HEAD_INITIALIZER(subscribers);
static struct timer *review_timer;

static void
changed_elsewhere(UNUSED const char *workspace, UNUSED const char *id, UNUSED const void *before,
                  UNUSED const void *after)
{
    timer_start(review_timer, 0);
}

static void
edited(void *context, const struct error *error)
{
    cleanup_free struct edit *edit = context;
    cleanup_free char *id = edit->id;

    if (table_get(&edits, id) == edit)
        table_remove(&edits, id);

    timer_start(review_timer, error == NULL ? 0 : RETRY_MS);
    if (edit->done != NULL)
        edit->done(edit->context, error);
}

/* Puts a record that is not the collection's own, or with NULL removes one. */
static void
put(const char *id, const ApprovalRecord *record, store_written *done, void *context)
{
    struct transaction *transaction = transaction_begin();
    struct edit *edit = xmalloc(sizeof(*edit));

    *edit = (struct edit){ xstrdup(id), done, context };
    table_put(&edits, edit->id, edit);
    if (record != NULL)
        transaction_put(transaction, &approvals, "", edit->id, record);
    else
        transaction_remove(transaction, &approvals, "", edit->id);
    transaction_commit(transaction, edited, edit);
}

static void
conclude(const ApprovalRecord *pending, const DecideApprovalRequest *decision, const char *decider,
         store_written *done, void *context)
{
    cleanup_arena struct arena arena = { 0 };
    ApprovalRecord *record = wire_copy(pending, &arena);
    Approval *approval = record->approval;

    approval->state = decision->decision;
    approval->decider = decider;
    approval->reason = decision->reason;
    approval->edited_command = decision->command;
    approval->n_edited_command = decision->n_command;
    record->lapse_ms = clock_wall_ms() + DECISION_LIFETIME_MS;
    put(approval->id, record, done, context);
}

static void
expire(const ApprovalRecord *pending, const struct sandbox *sandbox)
{
    DecideApprovalRequest expiry = DECIDE_APPROVAL_REQUEST__INIT;
    cleanup_free char *argument = xasprintf("id=%s", pending->approval->id);

    expiry.decision = APPROVAL_STATE(EXPIRED);
    audit_note("ExpireApproval", sandbox, argument);
    conclude(pending, &expiry, "", NULL, NULL);
}

/* Acts on a record whose time has come, and else returns how long that will be. */
static int64_t
review_one(const ApprovalRecord *record)
{
    const Approval *approval = record->approval;
    const struct sandbox *sandbox = sandbox_by_id(approval->held->sandbox_id);
    bool pending = approval->state == APPROVAL_STATE(PENDING);
    int64_t due_ms = pending ? timestamp_to_ms(approval->expiration_time) : record->lapse_ms;

    if (sandbox == NULL)
        due_ms = timestamp_to_ms(approval->created_time) + REVIEW_MS;
    else if (!sandbox_is_held(sandbox))
        return REVIEW_MS;
    if (due_ms > clock_wall_ms())
        return due_ms - clock_wall_ms();

    if (pending && sandbox != NULL)
        expire(record, sandbox);
    else
        put(approval->id, NULL, NULL, NULL);
    return REVIEW_MS;
}

static void
review(UNUSED void *context)
{
    cleanup_arena struct arena arena = { 0 };
    struct approvals_subscriber *subscriber, *next;
    int64_t wait_ms = REVIEW_MS;
    size_t collected = 0;

    TAILQ_FOREACH_SAFE(subscriber, &subscribers, entry, next)
        subscriber->changed(subscriber);

    struct records records = approvals_list(&arena);
    for (size_t i = records.count; i-- > 0;) {
        const ApprovalRecord *record = records.items[i];

        if (!approvals_is_settled(record->approval->id))
            continue;
        if (record->collected && ++collected > MAX_COLLECTED) {
            put(record->approval->id, NULL, NULL, NULL);
        } else {
            int64_t left_ms = review_one(record);

            wait_ms = MIN(wait_ms, left_ms);
        }
    }
    if (records.count > 0)
        timer_start(review_timer, (uint64_t)MAX(wait_ms, 0));
}

int
approvals_load(struct error *error)
{
    review_timer = timer_new(review, NULL);
    timer_start(review_timer, 0);
    return collection_load(&approvals, error);
}

struct records
approvals_list(struct arena *arena)
{
    return collection_list(&approvals, NULL, NULL, arena);
}

const ApprovalRecord *
approvals_get(const char *id)
{
    return collection_get(&approvals, "", id);
}

bool
approvals_is_settled(const char *id)
{
    return table_get(&edits, id) == NULL;
}

bool
approvals_is_open(const ApprovalRecord *record)
{
    const Approval *approval = record->approval;

    return approval->state == APPROVAL_STATE(PENDING) &&
           timestamp_to_ms(approval->expiration_time) > clock_wall_ms() &&
           sandbox_by_id(approval->held->sandbox_id) != NULL;
}

const ApprovalRecord *
approvals_add(const HeldCommand *held, const char *digest, uint64_t timeout_ms, store_written *done,
              void *context, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    ApprovalRecord record = APPROVAL_RECORD__INIT;
    Approval approval = APPROVAL__INIT;
    int64_t now_ms = clock_wall_ms();
    uint8_t bytes[ID_BYTES];
    char id[2 * ID_BYTES + 1];

    if (quota_check(held, approvals_list(&arena), error) < 0)
        return NULL;

    do {
        random_bytes(bytes, sizeof(bytes));
        text_hex(id, bytes, sizeof(bytes));
    } while (approvals_get(id) != NULL);

    approval.id = id;
    approval.held = (HeldCommand *)held;
    approval.created_time = timestamp_from_ms(&arena, now_ms);
    approval.expiration_time = timestamp_from_ms(&arena, now_ms + (int64_t)timeout_ms);
    record.serial = collection_next_serial(&approvals);
    record.approval = &approval;
    record.digest = digest;
    put(id, &record, done, context);
    return approvals_get(id);
}

int
approvals_decide(const DecideApprovalRequest *decision, const char *decider, store_written *done,
                 void *context, struct error *error)
{
    const ApprovalRecord *record = approvals_get(decision->id);

    if (record == NULL || sandbox_by_id(record->approval->held->sandbox_id) == NULL)
        return error_set(error, ERROR_NOT_FOUND,
                         "approval request \"%.64s\" not found; `openshell approval list` shows "
                         "those that wait",
                         decision->id);

    const Approval *approval = record->approval;
    if (approval->state != APPROVAL_STATE(PENDING) && approval->state != APPROVAL_STATE(EXPIRED))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "request %s is already decided: it was %s by \"%s\"", approval->id,
                         approval->state == APPROVAL_STATE(REJECTED) ? "rejected" : "approved",
                         approval->decider);
    if (!approvals_is_open(record))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "request %s has already expired, which counts as a rejection",
                         approval->id);

    conclude(record, decision, decider, done, context);
    return 0;
}

void
approvals_collect(const ApprovalRecord *decided, store_written *done, void *context)
{
    cleanup_arena struct arena arena = { 0 };
    ApprovalRecord *record = wire_copy(decided, &arena);
    HeldCommand bare = HELD_COMMAND__INIT;

    bare.sandbox_id = record->approval->held->sandbox_id;
    record->approval->held = &bare;
    record->approval->n_edited_command = 0;
    record->collected = true;
    record->lapse_ms = clock_wall_ms() + COLLECTED_LIFETIME_MS;
    put(record->approval->id, record, done, context);
}

void
approvals_subscribe(struct approvals_subscriber *subscriber)
{
    TAILQ_INSERT_TAIL(&subscribers, subscriber, entry);
    timer_start(review_timer, 0);
}

void
approvals_unsubscribe(struct approvals_subscriber *subscriber)
{
    TAILQ_REMOVE(&subscribers, subscriber, entry);
}
