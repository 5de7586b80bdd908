/* The public keys with which an issuer signs (RFC 7517). Pure. A zeroed set is empty. */
#pragma once

#include "drivers/json.h"

#define KEYSET_MAX_KEYS 64

struct keyset {
    struct signing_key *keys;
    size_t count;
};

#define cleanup_keyset CLEANUP(keyset_free)

/* Takes the RSA and elliptic keys that are meant for signatures. It is an error if there is none.
 */
int keyset_read(struct keyset *, const json_t *document, struct error *);
void keyset_free(struct keyset *);

bool keyset_has(const struct keyset *, const char *id);

/* Checks the signature on a token whose header has that key id and algorithm name. */
int keyset_verify(const struct keyset *, const char *id, const char *name, const char *token,
                  struct error *);
