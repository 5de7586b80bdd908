/*
 * The snapshots that have names. A row is written only once its files are whole, and removed before
 * they are. Records are as gateway/store/collection.h says.
 */
#pragma once

#include "gateway/store/collection.h"
#include "nacre/records.pb-c.h"

#define SNAPSHOTS_MAX 10000

/* Blocks: for start-up. */
int catalogue_load(struct error *);

/* NULL, with NOT_FOUND, if there is none. */
const SnapshotRecord *catalogue_find(const char *workspace, const char *name, struct error *);

/* Oldest first. A NULL workspace is all of them. */
struct records catalogue_list(const char *workspace, struct arena *);

/* Refuses a name that is taken, and an owner who has `quota` snapshots, unless that is 0. */
int catalogue_check_room(const char *workspace, const char *name, const char *owner, uint64_t quota,
                         struct error *);

/* Refuses a workspace that has any. */
int catalogue_check_vacant(const char *workspace, struct error *);

/* These write so as to survive a power cut. The first gives the record its serial. */
void catalogue_add(SnapshotRecord *, store_written *done, void *context);
void catalogue_remove(const SnapshotRecord *, store_written *done, void *context);
