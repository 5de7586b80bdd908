/*
 * Callers that bring an OpenID provider's token. The gateway keeps no record of them.
 *
 * The provider chooses its subjects and a CA its names, so the two must not share a space: all
 * that goes by a caller's name (members, owners, approvals, the audit log) knows a token's holder
 * as BEARER_PREFIX and its subject, and no certificate may have such a name.
 */
#pragma once

#include "config/oidc.h"
#include "gateway/rpc/rpc.h"

#define BEARER_PREFIX "oidc:"
#define BEARER_MAX_LOGGED_PER_SECOND 100

/* Does nothing unless there is an issuer. The settings stay valid. */
void bearer_open(const struct oidc_config *);

/* Fills in the caller, in the arena, if its token allows the method, which may be NULL. */
int bearer_identify(const struct rpc_method *, struct rpc_caller *, struct arena *, struct error *);

/* Refuses a name for a certificate's holder that a token's could have. */
int bearer_check_other_name(const char *name, struct error *);
