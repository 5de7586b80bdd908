/* The settings for callers that bring an OpenID provider's token in place of a certificate. */
#pragma once

#include <stdint.h>

struct oidc_config {
    const char *issuer; /* NULL, and then the rest means nothing and the port stays shut */
    const char *audience;
    uint16_t port; /* 0 picks a free one */
    uint64_t jwks_ttl_seconds;

    /* Paths into a token, such as realm_access.roles. With no scopes_claim, scopes do not count. */
    const char *roles_claim;
    const char *scopes_claim;

    /* Both or neither are "". Without them, every token is an admin's. */
    const char *admin_role;
    const char *user_role;
};
