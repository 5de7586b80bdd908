/* Placeholders out, secrets in: in headers, Basic authentication, queries and bodies. */
#pragma once

#include "egress/rules/judge.h"
#include "nacre/egress.pb-c.h"

#define SECRETS_MAX_BODY (4 * MIB)

/* How a secret must be escaped where it goes. */
enum spelling {
    SPELLING_PLAIN,
    SPELLING_QUERY,
    SPELLING_JSON,
};

/* Checks a credential and respells its endpoints for matching. */
int secrets_prepare(struct arena *, Egress__Credential *, struct error *);

/* Gives the plan its target and fields. Refuses a placeholder that may not go to `url`. */
int secrets_put_in(const struct url *, const struct head *request, struct plan *, struct ruling *);

/* A secret to sign with, by its variable's name. Refuses as secrets_put_in does, with NULL. */
const char *secrets_get(const char *name, const struct url *, struct plan *, struct ruling *);
bool secrets_exist(const char *name);

/* Whether the request's body is JSON, a form or other text, and not compressed. */
bool secrets_fit_body(const struct head *request, enum spelling *);

/* For a WebSocket's message, which does not say what it is. */
enum spelling secrets_spelling_of(struct slice message);

/* Replaces the plan's body if it has placeholders, and refuses as secrets_put_in does. */
int secrets_put_in_body(const struct url *, enum spelling, struct plan *, struct ruling *);

/* Puts placeholders back where a response's fields repeat a secret, as a redirect may. */
void secrets_take_out(struct arena *, struct fields *);

/* Whether some secret is meant for that host and port. */
bool secrets_are_for(const char *host, uint16_t port);
