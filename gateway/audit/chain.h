/*
 * The writing end of the audit log: one chain of records in the store, each with the hash of the
 * one before.
 *
 * Nobody waits for the store. A note goes to the spool at once (spool.h), and a few times a second
 * the waiting notes are stored as one batch (batch.h). That swaps the chain's head, so gateways
 * that share a database take turns. The head also says which notes it holds, so none is stored
 * twice, whether a gateway died or an answer was lost. While the store fails, notes wait.
 */
#pragma once

#include "config/gateway.h"
#include "gateway/loop.h"
#include "nacre/audit.pb-c.h"

/* Blocks: for start-up. If no log is kept, there may be no notes. */
int chain_open(const struct gateway_config *, struct error *);
bool chain_is_kept(void);
int chain_check_kept(struct error *);

/* Fails if so many notes wait that no more should be caused. */
int chain_check_room(struct error *);

/* Why the last batch was not stored, or NULL if it was. */
const struct error *chain_failure(void);

/*
 * Notes a record as it is now. Unless it has ended, that state becomes the record only if the
 * gateway dies before the next note. `*handle` starts as 0, and ties one record's notes together.
 */
void chain_note(const AuditRecord *, bool ended, uint64_t *handle);

/* Calls back, on a later turn, once all that was noted is stored or the store has failed. */
void chain_flush(loop_callback *done, void *context);

/* `grown` runs whenever the log may have new records, from any gateway. There is one watcher. */
void chain_watch(void (*grown)(void));
