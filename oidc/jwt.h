/*
 * Signed JSON Web Tokens (RFC 7519). Pure. Every error is UNAUTHENTICATED, and none repeats the
 * token, or a claim whose signature has not been checked.
 */
#pragma once

#include "oidc/keyset.h"

#define JWT_MAX_SIZE (32 * KIB)
#define JWT_MAX_SUBJECT 250

/* How far the issuer's clock may be ahead. A token's end gets no such grace. */
#define JWT_MAX_EARLY_MS 60000

struct jwt_expectation {
    const char *issuer;
    const char *audience;
    int64_t now_ms;
};

/* The id of the key that a well-formed token names, or NULL. */
const char *jwt_key_id(const char *token, struct arena *);

/* The claims of a token that is genuine, current, meant for us, and has a printable subject. */
json_t *jwt_verify(const char *token, const struct keyset *, const struct jwt_expectation *,
                   struct error *);

/* `path` is a claim's name, or names with dots between them. NULL if there is none. */
const json_t *jwt_claim(const json_t *claims, const char *path);
