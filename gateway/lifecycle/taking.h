/*
 * Takes a snapshot: pins the sandbox, freezes it if it runs, and has its driver copy the files.
 * Those of one sandbox take turns.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

#define TAKING_MAX_WAITING 256 /* for each sandbox */

/*
 * `error` is NULL if the files are whole. They are swept away unless, by the time that this
 * returns, the catalogue or a new sandbox names them.
 */
typedef void taking_done(void *context, const struct error *error);

/* Describes the sandbox as it is now, under a new id, but with no name or owner. */
SnapshotRecord *taking_describe(const struct sandbox *, struct arena *, struct error *);

/* The snapshot's id is copied. `done` is never called before this has returned. */
struct taking *taking_begin(struct sandbox *, const struct driver_snapshot *, taking_done *,
                            void *context, struct error *);

/* Brings `done` about sooner, with an error. */
void taking_cancel(struct taking *);
