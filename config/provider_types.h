/* The built-in types of provider: the variables that hold their secrets, and where those may go. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "openshell/datamodel.pb-c.h"
#include "openshell/provider_profile.pb-c.h"

/* The key in a provider's config that says where its secrets may go, in place of its type. */
#define PROVIDER_ENDPOINTS_KEY "endpoints"

#define PROVIDER_AWS_ID "AWS_ACCESS_KEY_ID"
#define PROVIDER_AWS_KEY "AWS_SECRET_ACCESS_KEY"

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
    ProviderProfileCategory category;
    bool is_bindable; /* a policy's credential_binding says where its secrets go */
    bool needs_no_secret;

    /* For the rule that it may add to a policy. */
    const char *programs; /* with commas between them; NULL adds no rule */
    bool only_reads;
    const char *signing_service; /* of AWS, or NULL */

    enum provider_api api;
    const char *base_url;
    const char *base_url_key; /* in a provider's config, names another server than the usual one */
};

extern const struct provider_type provider_types[];
extern const size_t n_provider_types;

/* By name or alias, in any case. The error lists the types. */
const struct provider_type *provider_type_find(const char *name, struct error *);

/* A stored provider's. For one that is made from a profile, a type that says nothing. */
const struct provider_type *provider_type_of(const Provider *);

/* The base URL in a provider's config, or NULL. */
const char *provider_type_own_url(const struct provider_type *, const Provider *);

/* Those that its config lists, else the base URL in its config, else its type's. */
const char *provider_type_endpoints(const struct provider_type *, const Provider *);
