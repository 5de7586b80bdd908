/*
 * An enrolment token: one word that says where a gateway is, which CA to expect there, and holds a
 * short-lived certificate, with its key, that can do nothing but enrol.
 *
 * It is "nacre1_" and then, in base64url without padding: the endpoint and a NUL; the CA, the
 * certificate and the key in DER; and the first bytes of the SHA-256 of all that. Pure.
 */
#pragma once

#include "certs/credential.h"

#define TOKEN_MAX_LENGTH (32 * KIB)

struct token {
    const char *endpoint;
    struct credential authority;  /* without a key */
    struct credential invitation; /* with one */
};

#define cleanup_token CLEANUP(token_free)
void token_free(struct token *);

char *token_encode(const struct token *, struct arena *);

/* Takes the text as it is pasted: in quotes, or folded over lines. The endpoint is in the arena. */
int token_decode(struct token *, const char *text, struct arena *, struct error *);
