#include "gateway/policy/ledger.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "policy/policy.h"
#include "proto/time.h"
#include "proto/wire.h"

#define STATUS(name) POLICY_STATUS__POLICY_STATUS_##name

struct ledger {
    struct arena arena;
    LedgerRecord *record;
};

struct write {
    const char *name;
    struct ledger *next;
    store_written *done;
    void *context;
};

/* Lives in the caller's arena. */
struct fetch {
    struct arena *arena;
    ledger_fetched *done;
    void *context;
};

static const struct ledger_events *events;
static struct table ledgers;

static struct store_row
ledger_row(const struct sandbox *sandbox)
{
    if (sandbox == NULL)
        return (struct store_row){ .kind = "ledger", .workspace = "", .name = "global" };
    return (struct store_row){
        .kind = "ledger",
        .workspace = sandbox->workspace,
        .name = sandbox->id,
        .owner = sandbox->owner,
    };
}

static struct store_row
revision_row(const struct sandbox *sandbox, uint32_t version, struct arena *arena)
{
    struct store_row row = ledger_row(sandbox);

    row.kind = "policy";
    row.name = arena_printf(arena, "%s/%010" PRIu32, row.name, version);
    return row;
}

static struct ledger *
find(const struct sandbox *sandbox)
{
    return table_get(&ledgers, ledger_row(sandbox).name);
}

static void
free_ledger(struct ledger *ledger)
{
    if (ledger != NULL)
        arena_free(&ledger->arena);
    free(ledger);
}

static void
settle(struct ledger *ledger, uint32_t version, int64_t now_ms, const struct error *error)
{
    for (size_t i = 0; i < ledger->record->n_revisions; i++) {
        SandboxPolicyRevision *revision = ledger->record->revisions[i];
        bool failed = revision->status == STATUS(FAILED);
        bool pending = revision->status == STATUS(PENDING);

        if (error != NULL) {
            if (revision->version == version && pending) {
                revision->status = STATUS(FAILED);
                revision->load_error = text_escaped(&ledger->arena, error->message);
            }
        } else if (revision->version < version && !failed) {
            revision->status = STATUS(SUPERSEDED);
        } else if (revision->version == version && (pending || failed)) {
            revision->status = STATUS(LOADED);
            revision->load_error = "";
            revision->loaded_time = timestamp_from_ms(&ledger->arena, now_ms);
        }
    }
}

/* A row that cannot be read is fatal: passing over it would bring an old policy back. */
static int
read_row(const struct store_row *row, struct error *error)
{
    struct ledger *ledger = xcalloc(1, sizeof(*ledger));

    free_ledger(table_put(&ledgers, row->name, ledger));
    ledger->record = wire_unpack(&ledger_record__descriptor, row->body, &ledger->arena, error);
    if (ledger->record == NULL)
        return error_set(error, ERROR_DATA_LOSS,
                         "the database's record of the policy of \"%s\" is damaged", row->name);

    /* No connection outlives a gateway, and one that hears of a revision puts it in force. */
    const SandboxPolicyRevision *newest = ledger_revision(ledger->record, 0);
    if (newest != NULL)
        settle(ledger, newest->version, timestamp_to_ms(newest->created_time), NULL);
    return 0;
}

static void
follow(UNUSED void *context, const struct store_change *change)
{
    struct sandbox *sandbox = sandbox_by_id(change->row.name);
    struct error error;

    if (change->action == STORE_DELETE)
        free_ledger(table_remove(&ledgers, change->row.name));
    else if (read_row(&change->row, &error) < 0)
        log_fatal("%s", error.message);

    if (text_empty(change->row.workspace))
        store_after_news(events->global_changed);
    else if (sandbox != NULL)
        events->changed(sandbox);
}

int
ledger_load(const struct ledger_events *given, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows rows;

    events = given;
    if (store_load("ledger", &arena, &rows, error) < 0)
        return -1;

    for (size_t i = 0; i < rows.count; i++) {
        if (read_row(&rows.items[i], error) < 0)
            return -1;
    }
    store_follow("ledger", follow, NULL);
    return 0;
}

const LedgerRecord *
ledger_stored(const struct sandbox *sandbox)
{
    static const LedgerRecord empty = LEDGER_RECORD__INIT;
    const struct ledger *ledger = find(sandbox);

    return ledger == NULL ? &empty : ledger->record;
}

SandboxPolicy *
ledger_policy(const struct sandbox *sandbox)
{
    SandboxPolicy *policy = ledger_stored(sandbox)->policy;

    return policy == NULL && sandbox != NULL ? sandbox->record->policy : policy;
}

uint32_t
ledger_active_version(const struct sandbox *sandbox)
{
    const LedgerRecord *record = ledger_stored(sandbox);

    for (size_t i = record->n_revisions; i-- > 0;) {
        if (record->revisions[i]->status == STATUS(LOADED))
            return record->revisions[i]->version;
    }
    return record->n_revisions == 0 && ledger_policy(sandbox) != NULL;
}

LedgerRecord *
ledger_read(const struct sandbox *sandbox, struct arena *arena)
{
    LedgerRecord *record = arena_copy(arena, ledger_stored(sandbox), sizeof(*record));

    if (sandbox != NULL && sandbox->record->policy != NULL && record->n_revisions == 0) {
        SandboxPolicyRevision *first = ledger_add_revision(record, arena, sandbox->record->policy);

        first->status = STATUS(LOADED);
        first->created_time = sandbox->record->metadata->created_time;
        first->loaded_time = first->created_time;
    }
    return record;
}

SandboxPolicyRevision *
ledger_revision(const LedgerRecord *record, uint32_t version)
{
    for (size_t i = record->n_revisions; i-- > 0;) {
        if (version == 0 || record->revisions[i]->version == version)
            return record->revisions[i];
    }
    return NULL;
}

SandboxPolicyRevision *
ledger_add_revision(LedgerRecord *record, struct arena *arena, SandboxPolicy *policy)
{
    SandboxPolicyRevision *revision = wire_new(arena, &sandbox_policy_revision__descriptor);
    const SandboxPolicyRevision *newest = ledger_revision(record, 0);
    char hash[POLICY_HASH_SIZE];

    policy_hash(policy, hash);
    revision->version = newest == NULL ? 1 : newest->version + 1;
    revision->policy_hash = arena_strdup(arena, hash);
    revision->status = STATUS(PENDING);
    revision->created_time = timestamp_from_ms(arena, clock_wall_ms());

    size_t kept = MIN(record->n_revisions, LEDGER_MAX_REVISIONS - 1);
    SandboxPolicyRevision **revisions =
        arena_alloc(arena, kept + 1, sizeof(SandboxPolicyRevision *));
    for (size_t i = 0; i < kept; i++)
        revisions[i] = record->revisions[record->n_revisions - kept + i];
    revisions[kept] = revision;

    record->revisions = revisions;
    record->n_revisions = kept + 1;
    record->policy = policy;
    return revision;
}

/* The revision before this write may have come into force while the write was under way. */
static void
carry_over(struct ledger *next, const struct ledger *previous)
{
    for (size_t i = 0; previous != NULL && i < next->record->n_revisions; i++) {
        SandboxPolicyRevision **revision = &next->record->revisions[i];

        if ((*revision)->status != STATUS(PENDING))
            continue;

        const SandboxPolicyRevision *known =
            ledger_revision(previous->record, (*revision)->version);
        if (known == NULL || known->status == STATUS(PENDING))
            continue;
        if (known->status == STATUS(LOADED))
            settle(next, known->version, 0, NULL);
        *revision = wire_copy(known, &next->arena);
    }
}

static void
written(void *context, const struct error *error)
{
    cleanup_free struct write *write = context;

    if (error == NULL) {
        struct ledger *previous = table_put(&ledgers, write->name, write->next);

        carry_over(write->next, previous);
        free_ledger(previous);
    } else {
        free_ledger(write->next);
    }
    write->done(write->context, error);
}

void
ledger_write(struct sandbox *sandbox, const LedgerRecord *record, const struct store_change *along,
             store_written *done, void *context)
{
    cleanup_arena struct arena arena = { 0 };
    const SandboxPolicyRevision *newest = ledger_revision(record, 0);
    struct store_change changes[5] = { { STORE_PUT, ledger_row(sandbox) } };
    size_t count = 1;

    changes[0].row.body = wire_pack(record, &arena);
    if (sandbox != NULL)
        changes[count++] = sandbox_store_change(sandbox, &arena);
    if (along != NULL)
        changes[count++] = *along;

    if (newest != NULL && newest->status == STATUS(PENDING)) {
        uint32_t dropped = record->revisions[0]->version - 1;

        changes[count].action = STORE_PUT;
        changes[count].row = revision_row(sandbox, newest->version, &arena);
        changes[count++].row.body = wire_pack(record->policy, &arena);
        changes[count].action = STORE_DELETE;
        changes[count++].row = revision_row(sandbox, dropped, &arena);
    }

    struct write *write = xmalloc(sizeof(*write));
    *write = (struct write){ changes[0].row.name, xcalloc(1, sizeof(*write->next)), done, context };
    write->next->record = wire_copy(record, &write->next->arena);
    store_write(changes, count, STORE_SURVIVES_POWER_CUT, written, write);
}

void
ledger_settle(const struct sandbox *sandbox, uint32_t version, const struct error *error)
{
    struct ledger *ledger = find(sandbox);

    if (ledger != NULL)
        settle(ledger, version, clock_wall_ms(), error);
}

static void
listed(void *context, struct store_rows rows, const struct error *failure)
{
    const struct fetch *fetch = context;
    SandboxPolicy *policy = NULL;
    struct error error;

    if (failure != NULL)
        error = *failure;
    else if (rows.count == 0)
        error_set(&error, ERROR_NOT_FOUND, "that revision of the policy is no longer kept");
    else
        policy = wire_unpack(&sandbox_policy__descriptor, rows.items[0].body, fetch->arena, &error);

    fetch->done(fetch->context, policy, policy == NULL ? &error : NULL);
}

void
ledger_fetch(const struct sandbox *sandbox, uint32_t version, struct arena *arena,
             ledger_fetched *done, void *context)
{
    const LedgerRecord *record = ledger_stored(sandbox);

    if (sandbox != NULL && version == 1) {
        done(context, sandbox->record->policy, NULL);
    } else if (record->policy != NULL && version == ledger_revision(record, 0)->version) {
        done(context, record->policy, NULL);
    } else {
        struct store_row row = revision_row(sandbox, version, arena);
        struct fetch *fetch = arena_new(arena, struct fetch);

        *fetch = (struct fetch){ arena, done, context };
        store_list(row.kind, row.workspace, row.name, listed, fetch);
    }
}

struct store_change
ledger_removal(const struct sandbox *sandbox)
{
    return (struct store_change){ STORE_DELETE, ledger_row(sandbox) };
}

/* All ids have one length, so none is the start of another. */
struct store_change
ledger_revisions_removal(const struct sandbox *sandbox)
{
    struct store_change change = { STORE_DELETE_PREFIX, ledger_row(sandbox) };

    change.row.kind = "policy";
    return change;
}

void
ledger_forget(const struct sandbox *sandbox)
{
    free_ledger(table_remove(&ledgers, sandbox->id));
}
