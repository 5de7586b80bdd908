#include "certs/token.h"

#include "certs/issue.h"
#include "tests/unit/unit.h"

static char *
make_token(struct token *token, struct arena *arena)
{
    struct certificate_profile authority = {
        CERTIFICATE_AUTHORITY, "ca", NULL, { 0 }, CERTS_DAY_MS
    };
    struct certificate_profile guest = { CERTIFICATE_CLIENT, "guest", NULL, { 0 }, CERTS_DAY_MS };
    struct error error;

    token->endpoint = "https://gw.example.com:17670";
    CU_ASSERT_FATAL(issue_credential(&token->authority, &authority, NULL, &error) == 0);
    CU_ASSERT_FATAL(issue_credential(&token->invitation, &guest, &token->authority, &error) == 0);
    return token_encode(token, arena);
}

TEST(a_token_comes_back_whole_and_without_the_cas_key)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_token struct token made = { 0 };
    cleanup_token struct token read = { 0 };
    struct error error;

    CU_ASSERT_FATAL(token_decode(&read, make_token(&made, &arena), &arena, &error) == 0);
    ASSERT_TEXT(read.endpoint, made.endpoint);
    CU_ASSERT(X509_cmp(credential_leaf(&read.authority), credential_leaf(&made.authority)) == 0);
    CU_ASSERT(X509_cmp(credential_leaf(&read.invitation), credential_leaf(&made.invitation)) == 0);
    CU_ASSERT(EVP_PKEY_eq(read.invitation.key, made.invitation.key) == 1);
    CU_ASSERT_PTR_NULL(read.authority.key);
}

TEST(any_changed_or_missing_character_is_noticed)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_token struct token made = { 0 };
    const char *text = make_token(&made, &arena);
    struct token read;
    struct error error;

    for (int round = 0; round < 500; round++) {
        char *damaged = arena_strdup(&arena, text);
        char *at = damaged + unit_random(strlen(text) - 1);

        if (round % 2 == 0)
            *at = *at == 'x' ? 'y' : 'x';
        else
            memmove(at, at + 1, strlen(at));
        CU_ASSERT(token_decode(&read, damaged, &arena, &error) < 0);
    }
}
