/*
 * Each sandbox's drafts: rules proposed from its denied traffic, and what people made of them.
 *
 * They are one record, in memory and in one row. A sandbox that was never denied costs nothing.
 * What traffic adds is stored a little later, so a sandbox does not set the pace of writes. What a
 * person decides is stored first, and shows only then.
 */
#pragma once

#include "gateway/policy/sightings.h"
#include "gateway/sandbox/sandbox.h"
#include "nacre/policy_records.pb-c.h"

#define DRAFTS_MAX_EVENTS 500
#define DRAFT_SHORTEST_ID 8

#define DRAFT_PENDING "pending"
#define DRAFT_APPROVED "approved"
#define DRAFT_REJECTED "rejected"

/* A record to change in place. What is added to it goes in the arena. */
struct drafts {
    struct arena arena;
    DraftsRecord *record;
};

/* Blocks: for start-up. */
int drafts_load(struct error *);

/* It lasts until the caller returns to the loop. */
const DraftsRecord *drafts_of(const struct sandbox *);

/* For traffic to add to. The changes are stored within so long, by the call after them. */
struct drafts *drafts_open(const struct sandbox *);
void drafts_save_within(const struct sandbox *, int64_t ms);

/*
 * A person's decision changes a copy, which traffic then adds to as well. It becomes the record if
 * its row has been written, and is dropped if not. One may be under way for a sandbox.
 */
struct drafts *drafts_begin(const struct sandbox *);
struct store_change drafts_row(const struct sandbox *, struct arena *);
void drafts_end(const char *sandbox_id, bool is_written);
bool drafts_are_being_decided(const struct sandbox *);

/* Adds to the history and raises the version. It copies the description; `chunk` may be NULL. */
void drafts_add_event(struct drafts *, const char *type, const PolicyChunk *chunk,
                      const char *description);

/* Tells watchers of the last event. drafts_end does so by itself. */
void drafts_announce(struct sandbox *, uint32_t new_drafts);

/* A NULL host counts them all. */
size_t drafts_count_pending(const DraftsRecord *, const char *host);

/* By its id, or the start of that. */
PolicyChunk *drafts_find(const DraftsRecord *, const char *id, struct error *);

void drafts_remove(struct drafts *, size_t index);

bool draft_is(const PolicyChunk *, const char *status);

/* The rule with the draft's name in the sandbox's own policy, or NULL. */
NetworkPolicyRule *draft_in_policy(const PolicyChunk *, const struct sandbox *);

struct sightings *drafts_sightings(const struct sandbox *);

/* The change that deletes a sandbox's row, along with its own. drafts_forget follows it. */
struct store_change drafts_removal(const struct sandbox *);
void drafts_forget(const struct sandbox *);
