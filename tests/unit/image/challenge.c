#include "drivers/image/challenge.h"

#include "tests/unit/unit.h"

TEST(a_challenge_is_read_however_it_is_spelt)
{
    static const char *const headers[] = {
        "Bearer realm=\"https://a/t\",service=\"b\",scope=\"repository:c:pull,push\"",
        "bearer scope=\"x,realm=y\" , Service = b, REALM=https://a/t",
        "Basic realm=\"other\", Bearer realm=\"https://a/\\t\", service=b, Basic realm=\"last\"",
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(headers); i++) {
        struct challenge challenge = challenge_parse(&arena, headers[i]);

        CU_ASSERT_EQUAL(challenge.scheme, CHALLENGE_BEARER);
        ASSERT_TEXT(challenge.realm, "https://a/t");
        ASSERT_TEXT(challenge.service, "b");
    }

    CU_ASSERT_EQUAL(challenge_parse(&arena, "Basic realm=\"Bearer\"").scheme, CHALLENGE_BASIC);
    CU_ASSERT_EQUAL(challenge_parse(&arena, "Negotiate a==").scheme, CHALLENGE_UNKNOWN);
}
