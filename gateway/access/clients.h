/*
 * Who holds which certificate.
 *
 * A certificate's CN is its holder's name, and its OU says what kind it is. An enrolled client's,
 * and an invitation's, bears the id of a stored record, which has the role. Any other is the local
 * administrator's or comes from the operator's CA: its OU is its role, and it gets a record when
 * it is first seen, so that it can be listed and revoked like the rest.
 */
#pragma once

#include "certs/certs.h"
#include "gateway/rpc/rpc.h"
#include "gateway/store/collection.h"
#include "nacre/access_records.pb-c.h"

#define CLIENTS_MAX 100000

/* Blocks: for start-up, after workspaces_load. */
int clients_load(struct error *);

/* Sets the caller's role, or refuses a certificate that is used up, revoked or replaced. */
int clients_identify(const struct certs_identity *, struct rpc_caller *, struct error *);

/* NULL if there is none, as for the local administrator. */
const ClientRecord *client_get(const char *name);
struct records clients_list(struct arena *);

/* Gives a record that has no serial one. Returns the stored copy. */
const ClientRecord *client_put(struct transaction *, const ClientRecord *);

int clients_check_room(struct error *);

ClientState client_state(const ClientRecord *);

/* It points into the arena only. */
ClientInfo *client_describe(const ClientRecord *, struct strings workspaces, struct arena *);
