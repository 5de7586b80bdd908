/*
 * Whether a name may be given an address in the sandbox. The gateway decides this itself, so that a
 * denied name starts no process. A zeroed one is ready.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

struct lookups {
    struct arena arena;
    const struct compiled_policy *policy; /* NULL until it is needed */

    /* Denials are counted for a second, and then those that were not logged are summed up. */
    uint64_t denied;
    struct timer *summary;
    struct sandbox *sandbox;
};

/* A denial is logged. */
bool lookups_allow(struct lookups *, struct sandbox *, const char *name);

/* The rules have changed. */
void lookups_forget(struct lookups *);

void lookups_free(struct lookups *);
