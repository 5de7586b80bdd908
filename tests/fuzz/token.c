/* Libraries: certs */
#include "certs/token.h"

#include <assert.h>
#include <openssl/sha.h>

#include "base/base64.h"
#include "base/text.h"

static void
decode(const char *text, struct arena *arena)
{
    cleanup_token struct token token = { 0 };
    struct error error;

    if (token_decode(&token, text, arena, &error) == 0)
        assert(token.endpoint != NULL && token.invitation.key != NULL);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer body = { 0 };
    cleanup_buffer struct buffer text = { 0 };
    unsigned char digest[SHA256_DIGEST_LENGTH];

    decode(arena_copy(&arena, data, size), &arena);

    /* No mutation gets past the check by luck. */
    buffer_append(&body, data, size);
    buffer_append(&body, SHA256(data, size, digest), 6);
    buffer_append_text(&text, "nacre1_");
    base64_encode(&text, body.data, body.size, BASE64_URL);
    decode(buffer_text(&text), &arena);
    return 0;
}
