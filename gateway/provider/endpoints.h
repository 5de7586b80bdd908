/* Where a provider's secrets may go, and where its models are served. Pure. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "nacre/egress.pb-c.h"

#define ENDPOINTS_MAX_COUNT 64

struct endpoints {
    Egress__CredentialEndpoint **items;
    size_t count;
};

/*
 * Reads [http://|https://]HOST[:PORT][/PATH], several with commas between them. The host and the
 * path may be patterns, as in a policy; a path that is not one covers what is below it too.
 */
int endpoints_parse(const char *text, struct arena *, struct endpoints *, struct error *);

/* From a policy's canonical endpoints. One with no host gives none, and only port 80 is plain. */
struct endpoints endpoints_of_rule(NetworkEndpoint *const *, size_t count, struct arena *);

/* A base URL as it is dialled: in one spelling, and with no slash at the end. */
const char *endpoints_base_url(const char *text, struct arena *, struct error *);
