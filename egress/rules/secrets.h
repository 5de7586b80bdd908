/* Placeholders out, secrets in: in headers, Basic authentication and queries. */
#pragma once

#include "egress/rules/judge.h"
#include "nacre/egress.pb-c.h"

/* Checks a credential and respells its endpoints for matching. */
int secrets_prepare(struct arena *, Egress__Credential *, struct error *);

/* Gives the plan its target and fields. Refuses a placeholder that may not go to `url`. */
int secrets_put_in(const struct url *, const struct head *request, struct plan *, struct ruling *);

/* Puts placeholders back where a response's fields repeat a secret, as a redirect may. */
void secrets_take_out(struct arena *, struct fields *);

/* Whether some secret is meant for that host and port. */
bool secrets_are_for(const char *host, uint16_t port);
