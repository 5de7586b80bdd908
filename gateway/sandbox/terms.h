/*
 * A sandbox's terms: its lease, whether its commands need approval, and their limits. They are
 * settled when it is created, and kept in its record.
 */
#pragma once

#include "config/oversight.h"
#include "gateway/rpc/rpc.h"
#include "nacre/records.pb-c.h"

/* The configuration stays valid. */
int terms_configure(const struct oversight_config *, struct error *);

/* Whether terms_settle reads this annotation. */
bool terms_knows(const char *key);

/*
 * Sets the record's terms from the gateway's defaults and the request's annotations. Terms that it
 * has already are inherited, and a lease starts anew.
 */
int terms_settle(const CreateSandboxRequest *, const struct rpc_caller *, SandboxRecord *,
                 struct arena *, struct error *);

/* Never NULL. */
const SandboxTerms *terms_of(const SandboxRecord *);

/* Adds annotations for what a client cannot tell from its own request. */
void terms_describe(const SandboxRecord *, ObjectMeta *, struct arena *);

/* Refuses `what`, which no approver would see, unless there is no approval or this is an admin. */
int terms_check_unseen(const SandboxRecord *, const struct rpc_caller *, const char *what,
                       struct error *);

/* The limits of one command, with 0 for none. A terminal gets the maximum, but no default. */
uint64_t terms_timeout_ms(const SandboxRecord *, uint64_t wanted_ms, bool tty);
uint64_t terms_output_bytes(const SandboxRecord *, bool tty);
