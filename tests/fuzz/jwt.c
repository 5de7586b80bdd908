/* Libraries: login */
#include "oidc/jwt.h"

#include <assert.h>
#include <cjose/cjose.h>

#include "base/base64.h"
#include "base/text.h"
#include "login/form.h"

static const struct jwt_expectation expected = { "i", "a", 1000 };
static cjose_jwk_t *key;
static json_t *description;
static struct keyset keys;

static void
make_key(void)
{
    struct error error;

    key = cjose_jwk_create_EC_random(CJOSE_JWK_EC_P_256, NULL);
    cleanup_free char *text = cjose_jwk_to_json(key, false, NULL);
    description = json_loads(text, 0, NULL);
    json_object_set_new(description, "kid", json_string("k"));

    json_auto_t *document = json_pack("{s:[O]}", "keys", description);
    (void)keyset_read(&keys, document, &error);
    assert(keys.count == 1);
}

static const char *
spell(const char *text, struct arena *arena)
{
    cleanup_buffer struct buffer digits = { 0 };

    base64_encode(&digits, text, strlen(text), BASE64_URL);
    const char *padded = buffer_text(&digits);
    return arena_copy(arena, padded, strcspn(padded, "="));
}

static void
check_forged(const char *token, struct arena *arena)
{
    struct error error;
    json_auto_t *claims = jwt_verify(token, &keys, &expected, &error);

    assert(claims == NULL && error.code == ERROR_UNAUTHENTICATED);
    (void)jwt_key_id(token, arena);
}

/* No mutation gets past the signature by luck. */
static void
check_signed(const char *text)
{
    json_auto_t *header = json_pack("{s:s, s:s}", "alg", "ES256", "kid", "k");
    cjose_jws_t *signed_token =
        cjose_jws_sign(key, (cjose_header_t *)header, (const uint8_t *)text, strlen(text), NULL);
    const char *token;
    struct error error;

    if (signed_token != NULL && cjose_jws_export(signed_token, &token, NULL)) {
        json_auto_t *claims = jwt_verify(token, &keys, &expected, &error);

        assert(claims == NULL || !text_empty(json_text_at(claims, "sub")));
        (void)jwt_claim(claims, text);
    }
    cjose_jws_release(signed_token);
}

/* A good object with one member replaced: the text's first byte chooses it, the rest is its value.
 */
static json_t *
spoil(json_t *good, const char *const names[6], const char *text)
{
    json_t *value = json_loads(text + 1, JSON_DECODE_ANY, NULL), *copy = json_copy(good);

    json_object_set_new(copy, names[(uint8_t)*text % 6], value ? value : json_string(text + 1));
    return copy;
}

static void
check_spoiled(const char *text)
{
    static const char *const claim_names[] = { "iss", "aud", "sub", "exp", "nbf", "roles" };
    static const char *const key_names[] = { "kty", "crv", "x", "y", "kid", "use" };
    json_auto_t *good =
        json_pack("{s:s, s:s, s:s, s:i}", "iss", "i", "aud", "a", "sub", "s", "exp", 9);
    json_auto_t *claims = spoil(good, claim_names, text);
    json_auto_t *document = json_pack("{s:[o]}", "keys", spoil(description, key_names, text));
    cleanup_free char *payload = json_dumps(claims, 0);
    cleanup_keyset struct keyset set = { 0 };
    struct error error;

    check_signed(payload);
    (void)keyset_read(&set, document, &error);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);
    const char *header = spell("{\"alg\":\"ES256\",\"kid\":\"k\"}", &arena);

    if (key == NULL)
        make_key();

    check_forged(text, &arena);
    check_forged(arena_printf(&arena, "%s.e30.AAAA", spell(text, &arena)), &arena);
    check_forged(arena_printf(&arena, "%s.e30.%s", header, spell(text, &arena)), &arena);
    check_signed(text);
    if (!text_empty(text))
        check_spoiled(text);

    /* What a browser brings back at the end of a login. */
    (void)form_value(&arena, text, "a");
    return 0;
}
