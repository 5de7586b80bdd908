/*
 * Keeps the sandboxes in step with their rows in a shared database. One whose row names this
 * gateway is held and run, and any other is a mirror of what its holder last stored.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/*
 * For start-up: follows the rows from now on. `lost` is told of a driver that may still have
 * something of a sandbox which was held here, and which another gateway has deleted.
 */
void mirrors_follow(void (*lost)(struct driver *));

/* Adds a stored sandbox: as a mirror, unless it is this gateway's to adopt. */
struct sandbox *mirror_add(const SandboxRecord *, const char *owner);

/* Whether its row has changed, or is changing, in a way that does not yet show. */
bool mirror_is_changing(const struct sandbox *);

/* Whether there is a row with that id which does not yet show. */
bool mirror_is_expected(const char *id);

/* While its holder is dead, a mirror's phase is Unknown. */
void mirror_set_orphaned(struct sandbox *, bool);
bool mirror_is_orphaned(const struct sandbox *);

/* Takes a mirror over, or lets go of a sandbox, unless another gateway's write comes first. */
void mirror_assign(struct sandbox *, const char *holder);

/* Deletes a mirror's rows. Its holder removes the rest when it hears of that. */
void mirror_discard(struct sandbox *, store_written *done, void *context);
