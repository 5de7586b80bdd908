#include "gateway/policy/drafts.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/policy/ledger.h"
#include "proto/time.h"
#include "proto/wire.h"

#define KIND "drafts"
#define RETRY_MS 1000

struct folder {
    char *sandbox_id;
    struct drafts current;
    struct drafts deciding; /* its record is NULL unless a decision is being stored */
    struct sightings sightings;

    struct timer *saving;
    int64_t due_ms; /* 0 while that does not run */
};

static struct table folders;

static struct store_change
change_of(const struct sandbox *sandbox, const DraftsRecord *record, struct arena *arena)
{
    struct store_change change = drafts_removal(sandbox);

    change.action = STORE_PUT;
    change.row.body = wire_pack(record, arena);
    return change;
}

static void
save(void *context)
{
    cleanup_arena struct arena arena = { 0 };
    struct folder *folder = context;
    const struct sandbox *sandbox = sandbox_by_id(folder->sandbox_id);

    folder->due_ms = 0;
    if (sandbox == NULL || !sandbox_is_held(sandbox) || sandbox->record->intent == INTENT__DELETE)
        return;

    /* This write would come after the decision's, and take it back. */
    if (folder->deciding.record != NULL) {
        drafts_save_within(sandbox, RETRY_MS);
        return;
    }

    struct store_change change = change_of(sandbox, folder->current.record, &arena);
    store_write(&change, 1, STORE_SURVIVES_CRASH, NULL, NULL);
}

static struct folder *
folder_of(const char *sandbox_id)
{
    struct folder *folder = table_get(&folders, sandbox_id);

    if (folder == NULL) {
        folder = xcalloc(1, sizeof(*folder));
        folder->sandbox_id = xstrdup(sandbox_id);
        folder->current.record = wire_new(&folder->current.arena, &drafts_record__descriptor);
        folder->saving = timer_new(save, folder);
        table_put(&folders, sandbox_id, folder);
    }
    return folder;
}

static void
drop_folder(const char *sandbox_id)
{
    cleanup_free struct folder *folder = table_remove(&folders, sandbox_id);

    if (folder != NULL) {
        timer_free(folder->saving);
        arena_free(&folder->current.arena);
        arena_free(&folder->deciding.arena);
        sightings_free(&folder->sightings);
        free(folder->sandbox_id);
    }
}

static void
replace(struct drafts *drafts, struct drafts next)
{
    arena_free(&drafts->arena);
    *drafts = next;
}

static bool
is_whole(const DraftsRecord *record)
{
    for (size_t i = 0; record != NULL && i < record->n_chunks; i++) {
        const PolicyChunk *chunk = record->chunks[i];

        if (chunk->proposed_rule == NULL || chunk->proposed_rule->n_endpoints == 0 ||
            chunk->last_seen_time == NULL)
            return false;
    }
    return record != NULL;
}

/* Drafts allow nothing, so a row that cannot be read is no reason to stop. */
static void
read_row(const struct store_row *row)
{
    struct drafts read = { 0 };
    struct error ignored;

    read.record = wire_unpack(&drafts_record__descriptor, row->body, &read.arena, &ignored);
    if (is_whole(read.record)) {
        replace(&folder_of(row->name)->current, read);
        return;
    }
    log_error("the database's drafts of sandbox %s are damaged, and are passed over", row->name);
    arena_free(&read.arena);
}

static void
follow(UNUSED void *context, const struct store_change *change)
{
    if (change->action == STORE_DELETE)
        drop_folder(change->row.name);
    else
        read_row(&change->row);
}

int
drafts_load(struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows rows;

    if (store_load(KIND, &arena, &rows, error) < 0)
        return -1;

    for (size_t i = 0; i < rows.count; i++)
        read_row(&rows.items[i]);
    store_follow(KIND, follow, NULL);
    return 0;
}

const DraftsRecord *
drafts_of(const struct sandbox *sandbox)
{
    static const DraftsRecord empty = DRAFTS_RECORD__INIT;
    const struct folder *folder = table_get(&folders, sandbox->id);

    return folder == NULL ? &empty : folder->current.record;
}

struct drafts *
drafts_open(const struct sandbox *sandbox)
{
    struct folder *folder = folder_of(sandbox->id);

    return folder->deciding.record != NULL ? &folder->deciding : &folder->current;
}

void
drafts_save_within(const struct sandbox *sandbox, int64_t ms)
{
    struct folder *folder = folder_of(sandbox->id);
    int64_t due_ms = clock_steady_ms() + ms;

    if (folder->due_ms == 0 || due_ms < folder->due_ms) {
        folder->due_ms = due_ms;
        timer_start(folder->saving, ms);
    }
}

struct drafts *
drafts_begin(const struct sandbox *sandbox)
{
    struct folder *folder = folder_of(sandbox->id);

    folder->deciding.record = wire_copy(folder->current.record, &folder->deciding.arena);
    return &folder->deciding;
}

struct store_change
drafts_row(const struct sandbox *sandbox, struct arena *arena)
{
    return change_of(sandbox, drafts_open(sandbox)->record, arena);
}

void
drafts_end(const char *sandbox_id, bool is_written)
{
    struct folder *folder = table_get(&folders, sandbox_id);

    if (folder == NULL || folder->deciding.record == NULL)
        return;

    bool is_news =
        is_written && folder->deciding.record->version != folder->current.record->version;
    if (is_written)
        replace(&folder->current, folder->deciding);
    else
        arena_free(&folder->deciding.arena);
    folder->deciding = (struct drafts){ 0 };

    struct sandbox *sandbox = sandbox_by_id(sandbox_id);
    if (is_news && sandbox != NULL)
        drafts_announce(sandbox, 0);
}

bool
drafts_are_being_decided(const struct sandbox *sandbox)
{
    const struct folder *folder = table_get(&folders, sandbox->id);

    return folder != NULL && folder->deciding.record != NULL;
}

void
drafts_add_event(struct drafts *drafts, const char *type, const PolicyChunk *chunk,
                 const char *description)
{
    DraftHistoryEntry *event = wire_new(&drafts->arena, &draft_history_entry__descriptor);
    DraftsRecord *record = drafts->record;
    size_t kept = MIN(record->n_history, DRAFTS_MAX_EVENTS - 1);
    DraftHistoryEntry **history = arena_alloc(&drafts->arena, kept + 1, sizeof(void *));

    event->event_time = timestamp_from_ms(&drafts->arena, clock_wall_ms());
    event->event_type = type;
    event->description = text_escaped(&drafts->arena, description);
    event->chunk_id = chunk == NULL ? "" : chunk->id;

    for (size_t i = 0; i < kept; i++)
        history[i] = record->history[record->n_history - kept + i];
    history[kept] = event;

    record->history = history;
    record->n_history = kept + 1;
    record->version++;
}

void
drafts_announce(struct sandbox *sandbox, uint32_t new_drafts)
{
    const DraftsRecord *record = drafts_open(sandbox)->record;
    SandboxStreamEvent entry = SANDBOX_STREAM_EVENT__INIT;
    DraftPolicyUpdate update = DRAFT_POLICY_UPDATE__INIT;

    if (record->n_history == 0)
        return;

    update.draft_version = record->version;
    update.new_chunks = new_drafts;
    update.total_pending = (uint32_t)drafts_count_pending(record, NULL);
    update.summary = record->history[record->n_history - 1]->description;

    entry.payload_case = SANDBOX_STREAM_EVENT__PAYLOAD_DRAFT_POLICY_UPDATE;
    entry.draft_policy_update = &update;
    sandbox_note(sandbox, &entry);
}

size_t
drafts_count_pending(const DraftsRecord *record, const char *host)
{
    size_t count = 0;

    for (size_t i = 0; i < record->n_chunks; i++) {
        const NetworkPolicyRule *rule = record->chunks[i]->proposed_rule;

        count += draft_is(record->chunks[i], DRAFT_PENDING) &&
                 (host == NULL || text_equal(rule->endpoints[0]->host, host));
    }
    return count;
}

PolicyChunk *
drafts_find(const DraftsRecord *record, const char *id, struct error *error)
{
    if (strlen(id) < DRAFT_SHORTEST_ID) {
        error_invalid(error, "chunk_id", "give a draft's id, or at least its first %d characters",
                      DRAFT_SHORTEST_ID);
        return NULL;
    }

    for (size_t i = 0; i < record->n_chunks; i++) {
        if (text_after(record->chunks[i]->id, id) != NULL)
            return record->chunks[i];
    }

    error_set(error, ERROR_NOT_FOUND,
              "the sandbox has no draft \"%.64s\"; see `openshell rule get`", id);
    return NULL;
}

void
drafts_remove(struct drafts *drafts, size_t index)
{
    DraftsRecord *record = drafts->record;

    record->n_chunks--;
    for (size_t i = index; i < record->n_chunks; i++)
        record->chunks[i] = record->chunks[i + 1];
}

bool
draft_is(const PolicyChunk *chunk, const char *status)
{
    return text_equal(chunk->status, status);
}

NetworkPolicyRule *
draft_in_policy(const PolicyChunk *chunk, const struct sandbox *sandbox)
{
    const SandboxPolicy *policy = ledger_policy(sandbox);

    for (size_t i = 0; policy != NULL && i < policy->n_network_policies; i++) {
        if (text_equal(policy->network_policies[i]->key, chunk->rule_name))
            return policy->network_policies[i]->value;
    }
    return NULL;
}

struct sightings *
drafts_sightings(const struct sandbox *sandbox)
{
    return &folder_of(sandbox->id)->sightings;
}

struct store_change
drafts_removal(const struct sandbox *sandbox)
{
    return (struct store_change){
        STORE_DELETE,
        { KIND, sandbox->workspace, sandbox->id, .owner = sandbox->owner },
    };
}

void
drafts_forget(const struct sandbox *sandbox)
{
    drop_folder(sandbox->id);
}
