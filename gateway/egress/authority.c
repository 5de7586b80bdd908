/*
 * Every create pays for this. OpenSSL 3.0 searches all its encoders and decoders whenever a modern
 * key is put in a certificate or in PEM, which costs several times the rest; an EC_KEY is spared
 * it.
 */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "gateway/egress/authority.h"

#include <openssl/ec.h>
#include <openssl/pem.h>

#include "certs/issue.h"

/* It is trusted in one sandbox only, which no expiry should cut off from the network. */
#define LIFETIME_MS (CERTS_DAY_MS * 365 * 20)

static char *
key_pem(const EC_KEY *key, struct arena *arena)
{
    BIO *memory = must_allocate(BIO_new(BIO_s_secmem()));
    char *text = NULL;

    if (PEM_write_bio_ECPrivateKey(memory, key, NULL, NULL, 0, NULL, NULL)) {
        long size = BIO_get_mem_data(memory, &text);

        text = arena_copy(arena, text, (size_t)size);
    }
    BIO_free(memory);
    return text;
}

int
authority_issue(SandboxRecord *record, struct arena *arena, struct error *error)
{
    cleanup_free char *name = xasprintf("Nacre sandbox %s", record->metadata->id);
    const struct certificate_profile profile = {
        .use = CERTIFICATE_AUTHORITY,
        .name = name,
        .lifetime_ms = LIFETIME_MS,
    };
    cleanup_credential struct credential owner = { .key = must_allocate(EVP_PKEY_new()) };
    EC_KEY *key = must_allocate(EC_KEY_new_by_curve_name(NID_X9_62_prime256v1));

    bool made = EC_KEY_generate_key(key) && EVP_PKEY_set1_EC_KEY(owner.key, key);
    const char *secret = made ? key_pem(key, arena) : NULL;
    EC_KEY_free(key);
    if (secret == NULL)
        return certs_openssl_error(error, "cannot make the sandbox's key");

    X509 *certificate = issue_certificate(&profile, owner.key, NULL, error);
    if (certificate == NULL)
        return -1;

    record->authority_key = secret;
    record->authority_certificate = certificate_pem(certificate, arena);
    X509_free(certificate);
    return 0;
}
