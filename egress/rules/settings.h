/* The configuration in force. Nothing keeps a pointer into it beyond a turn of the loop. */
#pragma once

#include "nacre/egress.pb-c.h"
#include "policy/decide.h"

struct settings {
    const Egress__Configure *source;
    const struct compiled_policy *policy;

    struct table credentials; /* placeholder to Egress__Credential */

    struct url inference_url; /* if source->inference is there */
    bool inference_needs_rule;

    struct arena arena;
};

extern struct settings settings;

/* Copies the message. After an error the settings are as they were. */
int settings_replace(const Egress__Configure *, struct error *);
