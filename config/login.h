/*
 * A user's login to a gateway, in the files that NVIDIA's CLI and SDKs keep beside its metadata:
 *
 *     oidc_token.json             the tokens
 *     oidc_login_prompt_required  after a logout: the next login must not reuse the browser's
 *
 * Every call blocks on the disk.
 */
#pragma once

#include "config/registry.h"

/* A token is renewed this long before it ends. */
#define LOGIN_LEAD_SECONDS 30

struct login {
    const char *access_token;
    const char *refresh_token; /* or NULL */
    int64_t expires_at;        /* in seconds since 1970; 0 if that is unknown */
    const char *issuer;
    const char *client_id;
};

/* ERROR_UNAUTHENTICATED if there is none that can be used. */
int login_read(const char *gateway, struct login *, struct arena *, struct error *);

int login_write(const char *gateway, const struct login *, struct error *);
int login_forget(const char *gateway, struct error *);
bool login_was_forgotten(const char *gateway);

bool login_ends_within(const struct login *, int64_t seconds);

/* Waits for others of our programs to finish with the files. Returns what to close afterwards. */
int login_lock(const char *gateway, struct error *);

/* Whether $OPENSHELL_NO_BROWSER asks for a code to type in, on another machine if need be. */
bool login_is_headless(void);
