#include "gateway/provider/vault.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

#define VERSION 1
#define NONCE_SIZE 12
#define TAG_SIZE 16
#define MAX_KEY_FILE KIB

struct header {
    uint8_t version;
    uint8_t fingerprint[VAULT_FINGERPRINT_SIZE];
    uint8_t nonce[NONCE_SIZE];
};

static void
wipe_buffer(struct buffer *buffer)
{
    if (buffer->allocation != NULL)
        explicit_bzero(buffer->allocation, buffer->capacity);
    buffer_free(buffer);
}

static int
create_key(struct vault *vault, const char *path, struct error *error)
{
    CLEANUP(wipe_buffer) struct buffer text = { 0 };

    random_bytes(vault->key, sizeof(vault->key));
    base64_encode(&text, vault->key, sizeof(vault->key), BASE64_STANDARD);
    buffer_append_text(&text, "\n");
    return file_replace(path, text.data, text.size, 0600, error);
}

static int
read_key(struct vault *vault, const char *path, struct error *error)
{
    CLEANUP(wipe_buffer) struct buffer text = { 0 };
    CLEANUP(wipe_buffer) struct buffer key = { 0 };

    if (file_read(AT_FDCWD, path, MAX_KEY_FILE, &text, error) < 0)
        return -1;

    const char *digits = buffer_text(&text);
    if (!base64_decode(&key, text_unmarked(digits)) || key.size != sizeof(vault->key))
        return error_set(error, ERROR_FAILED_PRECONDITION, "%s does not hold %d bytes in base64",
                         path, VAULT_KEY_SIZE);

    memcpy(vault->key, key.data, key.size);
    return 0;
}

int
vault_open(struct vault *vault, const char *path, bool may_create, struct error *error)
{
    static const uint8_t purpose[] = "nacre key fingerprint";
    uint8_t digest[EVP_MAX_MD_SIZE];

    /* A link that leads nowhere is a key that is not mounted yet, and must not be replaced. */
    bool create =
        may_create && faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
    if ((create ? create_key(vault, path, error) : read_key(vault, path, error)) < 0)
        return -1;

    must_allocate(HMAC(EVP_sha256(), vault->key, sizeof(vault->key), purpose, sizeof(purpose) - 1,
                       digest, NULL));
    memcpy(vault->fingerprint, digest, sizeof(vault->fingerprint));
    return 0;
}

/* Encrypts and writes the tag, or decrypts and checks it. */
static bool
run_cipher(const struct vault *vault, bool sealing, const struct header *header,
           struct slice context, struct slice input, uint8_t *output, uint8_t *tag)
{
    EVP_CIPHER_CTX *cipher = must_allocate(EVP_CIPHER_CTX_new());
    int size;

    bool done =
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, vault->key, header->nonce, sealing) &&
        EVP_CipherUpdate(cipher, NULL, &size, (const uint8_t *)header, sizeof(*header)) &&
        EVP_CipherUpdate(cipher, NULL, &size, context.data, (int)context.size) &&
        EVP_CipherUpdate(cipher, output, &size, input.data, (int)input.size) &&
        (sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag)) &&
        EVP_CipherFinal_ex(cipher, output + input.size, &size) &&
        (!sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag));

    EVP_CIPHER_CTX_free(cipher);
    return done;
}

struct slice
vault_seal(const struct vault *vault, struct slice secret, struct slice context,
           struct arena *arena)
{
    size_t size = sizeof(struct header) + secret.size + TAG_SIZE;
    struct header *header = arena_alloc(arena, 1, size);
    uint8_t *ciphertext = (uint8_t *)(header + 1);

    header->version = VERSION;
    memcpy(header->fingerprint, vault->fingerprint, sizeof(header->fingerprint));
    random_bytes(header->nonce, sizeof(header->nonce));

    if (!run_cipher(vault, true, header, context, secret, ciphertext, ciphertext + secret.size))
        log_fatal("OpenSSL cannot encrypt with AES-256-GCM");
    return (struct slice){ (const uint8_t *)header, size };
}

bool
vault_has_key_of(const struct vault *vault, struct slice sealed)
{
    const struct header *header = (const struct header *)sealed.data;

    return sealed.size >= sizeof(*header) + TAG_SIZE &&
           memcmp(header->fingerprint, vault->fingerprint, sizeof(header->fingerprint)) == 0;
}

bool
vault_unseal(const struct vault *vault, struct slice sealed, struct slice context,
             struct arena *arena, struct slice *secret)
{
    const struct header *header = (const struct header *)sealed.data;
    uint8_t tag[TAG_SIZE];

    if (!vault_has_key_of(vault, sealed) || header->version != VERSION)
        return false;

    struct slice ciphertext = { sealed.data + sizeof(*header),
                                sealed.size - sizeof(*header) - TAG_SIZE };
    uint8_t *plain = arena_alloc(arena, 1, ciphertext.size);

    arena->secret = true;
    memcpy(tag, ciphertext.data + ciphertext.size, sizeof(tag));
    if (!run_cipher(vault, false, header, context, ciphertext, plain, tag))
        return false;

    *secret = (struct slice){ plain, ciphertext.size };
    return true;
}
