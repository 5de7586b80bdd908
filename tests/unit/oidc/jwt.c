#include "oidc/jwt.h"

#include <cjose/cjose.h>

#include "base/text.h"
#include "tests/unit/unit.h"

#define CLAIMS(rest) "{\"iss\":\"https://id.test\",\"aud\":\"api\",\"sub\":\"ada\"," rest "}"
#define GOOD CLAIMS("\"exp\":1001")

static const struct jwt_expectation expected = { "https://id.test/", "api", 1000000 };

struct signer {
    struct arena arena;
    cjose_jwk_t *key;
    json_t *description; /* what the issuer publishes, for a test to change */
};

static void
signer_free(struct signer *signer)
{
    arena_free(&signer->arena);
    cjose_jwk_release(signer->key);
    json_decref(signer->description);
}

static struct signer
signer_of(cjose_jwk_t *key)
{
    cleanup_free char *text = cjose_jwk_to_json(key, false, NULL);
    struct signer signer = { .key = key, .description = json_loads(text, 0, NULL) };

    json_object_set_new(signer.description, "kid", json_string("k"));
    return signer;
}

#define SIGNER(name, key) CLEANUP(signer_free) struct signer name = signer_of(key)
#define ELLIPTIC(bits) cjose_jwk_create_EC_random(CJOSE_JWK_EC_P_##bits, NULL)

static char *
sign(struct signer *signer, const char *algorithm, const char *claims)
{
    json_auto_t *header = json_pack("{s:s, s:s}", "alg", algorithm, "kid", "k");
    cjose_jws_t *token = cjose_jws_sign(signer->key, (cjose_header_t *)header,
                                        (const uint8_t *)claims, strlen(claims), NULL);
    const char *text = "";

    CU_ASSERT(cjose_jws_export(token, &text, NULL));
    char *copy = arena_strdup(&signer->arena, text);
    cjose_jws_release(token);
    return copy;
}

/* The subject, or why there is none. */
static const char *
verdict(struct signer *signer, const char *token)
{
    json_auto_t *document = json_pack("{s:[{s:s}, O]}", "keys", "kty", "oct", signer->description);
    cleanup_keyset struct keyset keys = { 0 };
    json_auto_t *claims = NULL;
    struct error error;

    if (keyset_read(&keys, document, &error) == 0)
        claims = jwt_verify(token, &keys, &expected, &error);
    return arena_strdup(&signer->arena, claims ? json_text_at(claims, "sub") : error.message);
}

TEST(every_algorithm_is_taken_with_its_kind_of_key)
{
    static const char *const with_rsa[] = { "RS256", "RS384", "RS512", "PS256", "PS384", "PS512" };
    SIGNER(rsa, cjose_jwk_create_RSA_random(2048, NULL, 0, NULL));
    SIGNER(small, ELLIPTIC(256));
    SIGNER(middling, ELLIPTIC(384));
    SIGNER(large, ELLIPTIC(521));

    for (size_t i = 0; i < COUNT(with_rsa); i++)
        ASSERT_TEXT(verdict(&rsa, sign(&rsa, with_rsa[i], GOOD)), "ada");
    ASSERT_TEXT(verdict(&small, sign(&small, "ES256", GOOD)), "ada");
    ASSERT_TEXT(verdict(&middling, sign(&middling, "ES384", GOOD)), "ada");
    ASSERT_TEXT(verdict(&large, sign(&large, "ES512", GOOD)), "ada");

    ASSERT_CONTAINS(verdict(&rsa, sign(&small, "ES256", GOOD)), "not the issuer's");
    ASSERT_CONTAINS(verdict(&small, sign(&rsa, "RS256", GOOD)), "not the issuer's");
    json_object_set_new(rsa.description, "alg", json_string("PS256"));
    ASSERT_CONTAINS(verdict(&rsa, sign(&rsa, "RS256", GOOD)), "not the issuer's");
}

TEST(a_signature_of_any_other_length_is_refused)
{
    SIGNER(rsa, cjose_jwk_create_RSA_random(2048, NULL, 0, NULL));
    char *token = sign(&rsa, "PS256", GOOD);

    ASSERT_CONTAINS(verdict(&rsa, arena_printf(&rsa.arena, "%sAAAA", token)), "not the issuer's");
    for (char *end = strchr(token, '\0') - 1; end[-1] != '.'; end--) {
        *end = '\0';
        ASSERT_CONTAINS(verdict(&rsa, token), "not the issuer's");
    }
}

TEST(a_weak_key_or_one_for_encryption_is_not_used)
{
    SIGNER(weak, cjose_jwk_create_RSA_random(1024, NULL, 0, NULL));
    SIGNER(other, ELLIPTIC(256));

    json_object_set_new(other.description, "use", json_string("enc"));
    ASSERT_CONTAINS(verdict(&weak, sign(&weak, "RS256", GOOD)), "no signing key");
    ASSERT_CONTAINS(verdict(&other, sign(&other, "ES256", GOOD)), "no signing key");
}

TEST(claims_are_held_to_the_second_and_read_in_one_way)
{
    static const char *const cases[][2] = {
        { CLAIMS("\"exp\":1000"), "expired" },
        { CLAIMS("\"exp\":-1e300"), "expired" },
        { CLAIMS("\"exp\":1e300"), "ada" },
        { CLAIMS("\"exp\":\"2000\""), "does not say" },
        { CLAIMS("\"exp\":2000,\"nbf\":1060"), "ada" },
        { CLAIMS("\"exp\":2000,\"nbf\":1061"), "not valid until" },
        { CLAIMS("\"exp\":2000,\"sub\":\"eve\""), "cannot be read" },
        { CLAIMS("\"exp\":2000,\"name\":\"a\\u0000b\""), "cannot be read" },
        { "{\"iss\":\"https://id.test.evil\",\"aud\":\"api\"}", "from the issuer" },
        { "{\"iss\":\"https://id.test\",\"aud\":[\"ap\",\"apis\"]}", "for the audience" },
        { "{\"iss\":\"https://id.test\"}", "for the audience" },
        { "[]", "cannot be read" },
    };
    SIGNER(signer, ELLIPTIC(256));

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_CONTAINS(verdict(&signer, sign(&signer, "ES256", cases[i][0])), cases[i][1]);
}

TEST(a_token_that_is_changed_or_cut_is_refused)
{
    SIGNER(signer, ELLIPTIC(256));
    const char *genuine = sign(&signer, "ES256", GOOD);

    for (int round = 0; round < 300; round++) {
        char *token = arena_strdup(&signer.arena, genuine);

        /* The last digit has bits that stand for nothing. */
        size_t at = unit_random(strlen(token) - 1);

        token[at] = (char)(round % 4 == 0 ? 0 : token[at] ^ (int)(1 + unit_random(127)));
        ASSERT_CONTAINS(verdict(&signer, token), "the token");
    }
}
