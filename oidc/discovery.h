/* Asking an OpenID provider for things. These block. $SSL_CERT_FILE replaces the system's CAs. */
#pragma once

#include "drivers/json.h"

#define DISCOVERY_MAX_ANSWER MIB
#define DISCOVERY_SILENCE_MS 10000

/* Whether two URLs name one issuer. People add and drop the slash at the end. */
bool discovery_is_same_issuer(const char *one, const char *other);

/* The issuer's description of itself, which must bear its name. */
json_t *discovery_fetch(const char *issuer, struct error *);

/* A URL in that description, such as "jwks_uri". An issuer on https may name no other kind. */
const char *discovery_endpoint(const json_t *description, const char *key, struct error *);

/* A JSON object, from a GET that is answered with 200. */
json_t *discovery_get(const char *url, struct error *);

/* Posts an encoded form. Gives the JSON object in the answer whatever its status, as OAuth has it.
 */
json_t *discovery_post(const char *url, const char *form, struct error *);
