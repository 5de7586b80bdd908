/* The built-in types of provider: the variables that hold their secrets, and where those may go. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "openshell/datamodel.pb-c.h"

/* The key in a provider's config that says where its secrets may go, in place of its type. */
#define PROVIDER_ENDPOINTS_KEY "endpoints"

enum provider_api {
    PROVIDER_API_NONE, /* it cannot serve inference.local */
    PROVIDER_API_OPENAI,
    PROVIDER_API_ANTHROPIC,
};

struct provider_type {
    const char *name;
    const char *aliases[3];   /* ends with NULL */
    const char *variables[5]; /* ends with NULL; the first that is set is the API's key */
    const char *endpoints;    /* as under PROVIDER_ENDPOINTS_KEY */

    /* For the rule that it may add to a policy. */
    const char *programs; /* with commas between them; NULL adds no rule */
    bool only_reads;

    enum provider_api api;
    const char *base_url;
    const char *base_url_key; /* in a provider's config, names another server than the usual one */
};

/* By name or alias, in any case. The error lists the types. */
const struct provider_type *provider_type_find(const char *name, struct error *);

/* The base URL in a provider's config, or NULL. */
const char *provider_type_own_url(const struct provider_type *, const Provider *);

/* Those that its config lists, else the base URL in its config, else its type's. */
const char *provider_type_endpoints(const struct provider_type *, const Provider *);
