#include "oidc/keyset.h"

#include <cjose/cjose.h>

#include "base/text.h"

#define MIN_RSA_BITS 2048

struct signing_key {
    json_t *description;
    cjose_jwk_t *key;
};

/* Neither "none" nor HMAC is here: with those, whoever can read the keys could sign. */
static const struct algorithm {
    const char *name;
    const char *curve; /* NULL for RSA */
} algorithms[] = {
    { "RS256", NULL },    { "RS384", NULL },    { "RS512", NULL },
    { "PS256", NULL },    { "PS384", NULL },    { "PS512", NULL },
    { "ES256", "P-256" }, { "ES384", "P-384" }, { "ES512", "P-521" },
};

static bool
says(const json_t *description, const char *key, const char *value)
{
    return text_equal(json_text_at(description, key), value);
}

static bool
allows(const json_t *description, const char *key, const char *value)
{
    return says(description, key, "") || says(description, key, value);
}

/* The library is shown the public members and nothing else. NULL if the key is of no use. */
static cjose_jwk_t *
import(const json_t *description)
{
    static const char *const rsa[] = { "kty", "n", "e", NULL };
    static const char *const elliptic[] = { "kty", "crv", "x", "y", NULL };
    bool is_rsa = says(description, "kty", "RSA");
    json_auto_t *public = json_object();

    if ((!is_rsa && !says(description, "kty", "EC")) || says(description, "kid", "") ||
        !allows(description, "use", "sig"))
        return NULL;
    for (const char *const *member = is_rsa ? rsa : elliptic; *member != NULL; member++) {
        if (says(description, *member, ""))
            return NULL;
        json_object_set(public, *member, json_object_get(description, *member));
    }

    cleanup_free char *text = must_allocate(json_dumps(public, 0));
    cjose_jwk_t *key = cjose_jwk_import(text, strlen(text), NULL);
    if (key == NULL || !is_rsa || cjose_jwk_get_keysize(key, NULL) >= MIN_RSA_BITS)
        return key;

    cjose_jwk_release(key);
    return NULL;
}

int
keyset_read(struct keyset *set, const json_t *document, struct error *error)
{
    const json_t *list = json_at(document, "keys");
    size_t count = json_array_size(list);

    if (count > KEYSET_MAX_KEYS)
        return error_set(error, ERROR_FAILED_PRECONDITION, "it has over the limit of %d keys",
                         KEYSET_MAX_KEYS);

    *set = (struct keyset){ .keys = xcalloc(KEYSET_MAX_KEYS, sizeof(*set->keys)) };
    for (size_t i = 0; i < count; i++) {
        json_t *description = json_array_get(list, i);
        cjose_jwk_t *key = import(description);

        if (key != NULL)
            set->keys[set->count++] = (struct signing_key){ json_incref(description), key };
    }
    if (set->count > 0)
        return 0;

    keyset_free(set);
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "it has no signing key with an id that is elliptic, or RSA of %d bits or more",
                     MIN_RSA_BITS);
}

void
keyset_free(struct keyset *set)
{
    for (size_t i = 0; i < set->count; i++) {
        json_decref(set->keys[i].description);
        cjose_jwk_release(set->keys[i].key);
    }
    free(set->keys);
    *set = (struct keyset){ 0 };
}

bool
keyset_has(const struct keyset *set, const char *id)
{
    for (size_t i = 0; i < set->count; i++) {
        if (says(set->keys[i].description, "kid", id))
            return true;
    }
    return false;
}

static bool
suits(const json_t *description, const struct algorithm *algorithm)
{
    bool is_rsa = says(description, "kty", "RSA");

    return allows(description, "alg", algorithm->name) &&
           (algorithm->curve == NULL ? is_rsa
                                     : !is_rsa && says(description, "crv", algorithm->curve));
}

static bool
has_signed(const struct signing_key *key, const char *token)
{
    cjose_jws_t *signed_token = cjose_jws_import(token, strlen(token), NULL);
    bool is_genuine = signed_token != NULL && cjose_jws_verify(signed_token, key->key, NULL);

    cjose_jws_release(signed_token);
    return is_genuine;
}

int
keyset_verify(const struct keyset *set, const char *id, const char *name, const char *token,
              struct error *error)
{
    const struct algorithm *algorithm = algorithms;

    while (algorithm < algorithms + COUNT(algorithms) && !text_equal(algorithm->name, name))
        algorithm++;
    if (algorithm == algorithms + COUNT(algorithms))
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the token is signed with \"%.16s\", and only RSA and ECDSA count", name);
    if (!keyset_has(set, id))
        return error_set(
            error, ERROR_UNAUTHENTICATED,
            "the token is signed with the key \"%.64s\", which the issuer does not list", id);

    for (const struct signing_key *key = set->keys; key < set->keys + set->count; key++) {
        if (says(key->description, "kid", id) && suits(key->description, algorithm) &&
            has_signed(key, token))
            return 0;
    }
    return error_set(error, ERROR_UNAUTHENTICATED, "the token's signature is not the issuer's");
}
