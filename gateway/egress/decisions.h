/* Decisions on a sandbox's traffic as lines in its log, in the shorthand that OpenShell uses. */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "nacre/egress.pb-c.h"

/* The decision is not trusted: its text is cut and escaped. */
void decisions_log(struct sandbox *, const Egress__Decision *);

void decisions_log_denied_lookup(struct sandbox *, const char *name, const char *reason);
