/* Getting a token from an OAuth 2 server, as in RFC 6749. No error repeats a secret. */
#pragma once

#include <stdatomic.h>

#include "nacre/provider_records.pb-c.h"
#include "proto/messages.h"
#include "proto/wire.h"

#define OAUTH_MAX_MATERIAL 16
#define OAUTH_USUAL_LEAD_MS (300 * 1000)
#define OAUTH_USUAL_LIFETIME_MS (3600 * 1000)

struct oauth_answer {
    const char *access_token;
    int64_t lifetime_ms;

    /* The one to use from now on, or NULL. It counts even if the rest is of no use. */
    const char *refresh_token;

    /* After a failure. */
    const char *failure_code;
    ProviderCredentialRefreshRecoveryAction recovery;
};

/* What to ask for, from a profile's refresh and a request's material. Pure. */
RefreshGrant *oauth_grant(const ProviderCredentialRefresh *,
                          const ConfigureProviderRefreshRequest *, struct arena *, struct error *);

/* Blocks: for a worker. */
int oauth_ask(const RefreshGrant *, const atomic_bool *cancelled, struct arena *,
              struct oauth_answer *, struct error *);

/* The part of that which reads what the server said. Pure. */
int oauth_read(const RefreshGrant *, int status, struct slice body, struct arena *,
               struct oauth_answer *, struct error *);

/* How long before a token of that lifetime runs out the next is due. */
int64_t oauth_lead_ms(const RefreshGrant *, int64_t lifetime_ms);
