#include "gateway/policy/drafting.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/policy/drafts.h"
#include "policy/proposal.h"
#include "proto/time.h"
#include "proto/wire.h"

#define SAVE_DRAFT_MS 1000
#define SAVE_COUNT_MS 60000

static const struct {
    enum policy_gap gap;
    const char *stage;
} gaps[] = {
    [EGRESS__GAP__GAP_CONNECTION] = { POLICY_GAP_CONNECTION, "connect" },
    [EGRESS__GAP__GAP_REQUEST] = { POLICY_GAP_REQUEST, "l7_deny" },
    [EGRESS__GAP__GAP_ADDRESS] = { POLICY_GAP_ADDRESS, "ssrf" },
};

/* An edit leaves the rationale alone, so it goes on naming the traffic. */
static PolicyChunk *
find_seen(const DraftsRecord *record, const char *rationale)
{
    for (size_t i = 0; i < record->n_chunks; i++) {
        if (text_equal(record->chunks[i]->rationale, rationale))
            return record->chunks[i];
    }
    return NULL;
}

static void
announce(struct sandbox *sandbox, struct drafts *drafts, const PolicyChunk *chunk)
{
    drafts_add_event(drafts, "proposed", chunk, chunk->rationale);
    drafts_save_within(sandbox, SAVE_DRAFT_MS);
    drafts_announce(sandbox, 1);
}

/* It allocates nothing that lasts, however often the same thing is denied. */
static void
count_hit(struct sandbox *sandbox, struct drafts *drafts, PolicyChunk *chunk, struct arena *scratch)
{
    chunk->hit_count += chunk->hit_count < INT32_MAX;
    *chunk->last_seen_time = *timestamp_from_ms(scratch, clock_wall_ms());
    drafts_save_within(sandbox, SAVE_COUNT_MS);

    /* Someone has set a policy without its rule. */
    if (draft_is(chunk, DRAFT_APPROVED) && !drafts_are_being_decided(sandbox) &&
        draft_in_policy(chunk, sandbox) == NULL) {
        chunk->status = DRAFT_PENDING;
        chunk->decided_time = NULL;
        announce(sandbox, drafts, chunk);
    }
}

static void
count_omission(struct sandbox *sandbox, DraftsRecord *record)
{
    if (record->omitted++ == 0)
        sandbox_log(sandbox, LOG_LEVEL_WARN,
                    "a denial got no draft, since %d may be pending and %d for one host; see "
                    "`openshell rule get`",
                    DRAFTING_MAX_PENDING, DRAFTING_MAX_PENDING_FOR_HOST);
    drafts_save_within(sandbox, SAVE_COUNT_MS);
}

static void
append(struct drafts *drafts, PolicyChunk *chunk)
{
    DraftsRecord *record = drafts->record;

    for (size_t i = 0; record->n_chunks >= DRAFTING_MAX_KEPT && i < record->n_chunks; i++) {
        if (!draft_is(record->chunks[i], DRAFT_PENDING))
            drafts_remove(drafts, i);
    }

    PolicyChunk **chunks = arena_alloc(&drafts->arena, record->n_chunks + 1, sizeof(void *));
    for (size_t i = 0; i < record->n_chunks; i++)
        chunks[i] = record->chunks[i];
    chunks[record->n_chunks++] = chunk;
    record->chunks = chunks;
}

static PolicyChunk *
propose(const struct denial *denial, struct arena *arena)
{
    PolicyChunk *chunk = wire_new(arena, &policy_chunk__descriptor);
    char id[RANDOM_UUID_SIZE];

    random_uuid(id);
    chunk->proposed_rule = proposal_rule(arena, denial, arena_copy(arena, id, DRAFT_SHORTEST_ID));
    if (chunk->proposed_rule == NULL)
        return NULL;

    chunk->id = arena_strdup(arena, id);
    chunk->status = DRAFT_PENDING;
    chunk->rule_name = chunk->proposed_rule->name;
    chunk->binary = text_escaped(arena, denial->binary);
    chunk->hit_count = 1;
    chunk->created_time = timestamp_from_ms(arena, clock_wall_ms());
    chunk->first_seen_time = chunk->last_seen_time = chunk->created_time;
    return chunk;
}

void
drafting_hear(struct sandbox *sandbox, const Egress__Decision *decision)
{
    cleanup_arena struct arena scratch = { 0 };

    if (decision->verdict != EGRESS__VERDICT__VERDICT_DENIED ||
        decision->gap == EGRESS__GAP__GAP_NONE || (size_t)decision->gap >= COUNT(gaps))
        return;

    const struct denial denial = {
        .gap = gaps[decision->gap].gap,
        .binary = decision->binary,
        .host = decision->host,
        .port = decision->port,
        .method = decision->method,
        .path = decision->path,
        .address = decision->address,
    };
    const char *rationale = proposal_describe(&scratch, &denial);
    struct drafts *drafts = drafts_open(sandbox);
    PolicyChunk *chunk = find_seen(drafts->record, rationale);

    if (chunk != NULL) {
        count_hit(sandbox, drafts, chunk, &scratch);
    } else if (drafts_count_pending(drafts->record, NULL) >= DRAFTING_MAX_PENDING ||
               drafts_count_pending(drafts->record, denial.host) >= DRAFTING_MAX_PENDING_FOR_HOST) {
        count_omission(sandbox, drafts->record);
    } else if ((chunk = propose(&denial, &scratch)) != NULL) {
        chunk->rationale = rationale;
        chunk->stage = gaps[decision->gap].stage;
        chunk = wire_copy(chunk, &drafts->arena);
        append(drafts, chunk);
        announce(sandbox, drafts, chunk);
    }
}
