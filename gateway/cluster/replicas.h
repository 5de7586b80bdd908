/*
 * The gateways on a shared database, and which of them are alive.
 *
 * Each keeps a row that says how to reach it, and holds a lock for as long as its session lasts.
 * All call the roll of those locks twice a second. Nothing depends on their agreeing, nor on
 * clocks: a gateway that is wrongly taken for dead loses its sandboxes and can no longer write
 * them.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "nacre/replica_records.pb-c.h"

/*
 * Blocks: for start-up. Enters this gateway, whose record is copied, unless its keys differ from
 * those of one that is running. `called` runs after each roll call from then on.
 */
int replicas_join(const ReplicaRecord *own, void (*called)(void), struct error *);

/* NULL if it is unknown, or counts as dead. Good until the caller returns to the loop. */
const ReplicaRecord *replica_get(const char *name);

/* The same as a test, and quicker. */
bool replica_is_alive(const char *name);

/* NULL unless the replica can take over that driver's sandboxes. */
const ReplicaDriver *replica_driver(const ReplicaRecord *, const char *driver);

/* Who is to have the sandbox when its holder goes, or NULL. Each gets about an equal share. */
const char *replicas_choose_heir(const char *sandbox_id, const char *driver);
