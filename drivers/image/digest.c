#include "drivers/image/digest.h"

#include <openssl/evp.h>

#include "base/log.h"
#include "base/text.h"

struct digest
digest_start(const char *like)
{
    bool wide = like != NULL && text_after(like, "sha512:") != NULL;
    struct digest digest = { wide ? "sha512:" : "sha256:", must_allocate(EVP_MD_CTX_new()) };

    if (EVP_DigestInit(digest.state, wide ? EVP_sha512() : EVP_sha256()) != 1)
        log_fatal("OpenSSL has no SHA-2");
    return digest;
}

void
digest_add(struct digest *digest, const void *data, size_t size)
{
    EVP_DigestUpdate(digest->state, data, size);
}

void
digest_free(struct digest *digest)
{
    EVP_MD_CTX_free(take_pointer(&digest->state));
}

void
digest_finish(struct digest *digest, char text[DIGEST_TEXT_SIZE])
{
    uint8_t value[EVP_MAX_MD_SIZE];
    unsigned size = 0;

    EVP_DigestFinal(digest->state, value, &size);
    text_hex(stpcpy(text, digest->algorithm), value, size);
}

int
digest_verify(struct digest *digest, const char *expected, struct error *error)
{
    char found[DIGEST_TEXT_SIZE];

    digest_finish(digest, found);
    if (text_equal(found, expected))
        return 0;
    return error_set(error, ERROR_DATA_LOSS, "it is corrupt: its digest is %s and should be %s",
                     found, expected);
}
