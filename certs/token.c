#include "certs/token.h"

#include <openssl/err.h>
#include <openssl/sha.h>

#include "base/base64.h"
#include "base/text.h"

#define PREFIX "nacre1_"
#define CHECK_SIZE 6

#define WRAPPING " \t\r\n\"'`"

void
token_free(struct token *token)
{
    credential_free(&token->authority);
    credential_free(&token->invitation);
}

static void
append_certificate(struct buffer *body, const struct credential *credential)
{
    unsigned char *der = NULL;
    int size = i2d_X509(credential_leaf(credential), &der);

    buffer_append(body, must_allocate(der), (size_t)size);
    OPENSSL_free(der);
}

static void
append_key(struct buffer *body, const EVP_PKEY *key)
{
    unsigned char *der = NULL;
    int size = i2d_PrivateKey(key, &der);

    buffer_append(body, must_allocate(der), (size_t)size);
    OPENSSL_clear_free(der, (size_t)size);
}

char *
token_encode(const struct token *token, struct arena *arena)
{
    cleanup_buffer struct buffer body = { 0 };
    cleanup_buffer struct buffer digits = { 0 };
    unsigned char digest[SHA256_DIGEST_LENGTH];

    buffer_append(&body, token->endpoint, strlen(token->endpoint) + 1);
    append_certificate(&body, &token->authority);
    append_certificate(&body, &token->invitation);
    append_key(&body, token->invitation.key);
    buffer_append(&body, SHA256(body.data, body.size, digest), CHECK_SIZE);

    base64_encode(&digits, body.data, body.size, BASE64_URL);
    const char *text = buffer_text(&digits);
    return arena_printf(arena, PREFIX "%.*s", (int)strcspn(text, "="), text);
}

static const char *
unwrap(const char *text, struct arena *arena)
{
    char *word = arena_alloc(arena, strlen(text) + 1, 1), *end = word;

    for (text = text_unmarked(text); *text != '\0'; text++) {
        if (strchr(WRAPPING, *text) == NULL)
            *end++ = *text;
    }
    return word;
}

static bool
is_whole(const struct buffer *body)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];

    if (body->size <= CHECK_SIZE)
        return false;

    size_t size = body->size - CHECK_SIZE;
    return memcmp(SHA256(body->data, size, digest), body->data + size, CHECK_SIZE) == 0;
}

static bool
take_certificate(struct credential *credential, const unsigned char **at, const unsigned char *end)
{
    X509 *certificate = d2i_X509(NULL, at, end - *at);

    if (certificate != NULL)
        credential_hold(credential, certificate);
    return certificate != NULL;
}

static bool
read_body(struct token *token, const struct buffer *body, struct arena *arena)
{
    const unsigned char *end = body->data + body->size - CHECK_SIZE;
    const unsigned char *at = memchr(body->data, '\0', body->size - CHECK_SIZE);

    if (at == NULL)
        return false;

    at++;
    if (!take_certificate(&token->authority, &at, end) ||
        !take_certificate(&token->invitation, &at, end))
        return false;

    token->endpoint = arena_strdup(arena, (const char *)body->data);
    token->invitation.key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &at, end - at);
    return token->invitation.key != NULL && at == end;
}

int
token_decode(struct token *token, const char *text, struct arena *arena, struct error *error)
{
    cleanup_buffer struct buffer body = { 0 };
    const char *digits =
        strlen(text) > TOKEN_MAX_LENGTH ? NULL : text_after(unwrap(text, arena), PREFIX);

    *token = (struct token){ 0 };
    if (digits == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "that is not a valid token: one starts with " PREFIX
                         ", and `openshell client invite` prints it");

    if (base64_decode(&body, digits) && is_whole(&body) && read_body(token, &body, arena))
        return 0;

    token_free(token);
    ERR_clear_error();
    return error_set(error, ERROR_INVALID_ARGUMENT,
                     "the token is mistyped or cut short; copy all of it again");
}
