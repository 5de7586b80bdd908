#include "gateway/rotation/oauth.h"

#include <string.h>

#include "tests/unit/unit.h"

/* "TOKEN LIFETIME", or the error; and then the refresh token, if one came. */
static const char *
reading(int status, const char *body, int64_t most_ms, struct arena *arena)
{
    RefreshGrant grant = REFRESH_GRANT__INIT;
    struct oauth_answer answer;
    struct error error;

    grant.has_refresh_token = true;
    grant.max_lifetime_ms = most_ms;
    if (oauth_read(&grant, status, (struct slice){ (const uint8_t *)body, strlen(body) }, arena,
                   &answer, &error) < 0)
        return arena_printf(arena, "%s; %s", answer.failure_code,
                            answer.refresh_token == NULL ? "" : answer.refresh_token);
    return arena_printf(arena, "%s %d;", answer.access_token, (int)(answer.lifetime_ms / 1000));
}

TEST(a_lifetime_is_a_number_or_text_and_has_a_default_and_a_most)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_CONTAINS(reading(200, "{\"access_token\":\"a\"}", 0, &arena), "a 3600;");
    ASSERT_CONTAINS(reading(200, "{\"access_token\":\"a\",\"expires_in\":\"90\"}", 0, &arena),
                    "a 90;");
    ASSERT_CONTAINS(reading(200, "{\"access_token\":\"a\",\"expires_in\":1e300}", 5000, &arena),
                    "a 5;");
}

TEST(a_new_refresh_token_counts_even_beside_a_token_that_no_header_can_carry)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_CONTAINS(reading(200, "{\"access_token\":\"a\\nb\",\"refresh_token\":\"r\"}", 0, &arena),
                    "invalid_response; r");
}

TEST(only_a_standard_error_code_is_repeated)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_CONTAINS(reading(200, "{\"error\":\"invalid_client\"}", 0, &arena), "invalid_client;");
    ASSERT_CONTAINS(reading(400, "{\"error\":\"my_secret\"}", 0, &arena), "invalid_response;");
    ASSERT_CONTAINS(reading(502, "<html>", 0, &arena), "unavailable;");
}

TEST(a_token_is_due_within_its_life_and_never_at_once)
{
    RefreshGrant grant = REFRESH_GRANT__INIT;

    for (grant.lead_ms = 0; grant.lead_ms < 10000000; grant.lead_ms = 3 * grant.lead_ms + 1000) {
        for (int64_t life_ms = 1000; life_ms < 100000000; life_ms *= 2)
            CU_ASSERT(oauth_lead_ms(&grant, life_ms) > 0 &&
                      oauth_lead_ms(&grant, life_ms) < life_ms);
    }
}
