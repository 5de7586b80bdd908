/*
 * Which drafts each person has been shown, and in what form. NVIDIA's CLI approves with no
 * review token, and approves "all" with no list, so the gateway remembers what those would hold.
 *
 * They are kept in memory only. A zeroed struct is empty and ready.
 */
#pragma once

#include "base/table.h"
#include "nacre/policy_records.pb-c.h"

/* Past this, the one who has not looked for longest is forgotten. */
#define SIGHTINGS_MAX_PEOPLE 32

struct sightings {
    struct viewer *viewers[SIGHTINGS_MAX_PEOPLE]; /* the latest first */
};

/* Takes drafts with their review tokens. It forgets those that are no longer in the record. */
void sightings_note(struct sightings *, const char *person, const DraftsRecord *,
                    PolicyChunk *const *shown, size_t count);

/* The review token that the person last saw on that draft, or NULL. */
const char *sightings_token(const struct sightings *, const char *person, const char *id);

void sightings_free(struct sightings *);
