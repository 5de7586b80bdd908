/* The ways to get tokens from an OpenID provider. They block, and some talk to the user on stderr.
 */
#pragma once

#include "config/login.h"

struct grant {
    struct arena *arena;
    struct registration_oidc client;

    /* Gets the new tokens. A refresh token stays unless the provider sends another. */
    struct login login;
};

/* An authorization code, with PKCE. `must_prompt` keeps the browser's session from being reused. */
int grant_by_browser(struct grant *, bool must_prompt, struct error *);

/* RFC 8628. */
int grant_by_device_code(struct grant *, struct error *);

int grant_by_client_secret(struct grant *, const char *secret, struct error *);
int grant_by_refresh_token(struct grant *, struct error *);
