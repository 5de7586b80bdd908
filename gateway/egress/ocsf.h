/* Decisions on traffic as OCSF records in JSON, for the sandboxes whose setting asks for that. */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "nacre/egress.pb-c.h"

/* `message` is the line in the sandbox's log. None of the texts is trusted. */
void ocsf_add_decision(const struct sandbox *, const Egress__Decision *, const char *message);
void ocsf_add_denied_lookup(const struct sandbox *, const char *name, const char *reason,
                            const char *message);
