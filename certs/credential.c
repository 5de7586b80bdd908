#include "certs/credential.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"

#define MAX_FILE_SIZE MIB

int
certs_openssl_error(struct error *error, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return error_set(error, ERROR_INVALID_ARGUMENT, "%s: %s", what,
                     reason != NULL ? reason : "OpenSSL gives no reason");
}

static BIO *
open_pem(const char *path, struct error *error)
{
    cleanup_buffer struct buffer contents = { 0 };

    if (file_read(AT_FDCWD, path, MAX_FILE_SIZE, &contents, error) < 0)
        return NULL;

    BIO *pem = must_allocate(BIO_new(BIO_s_mem()));
    BIO_set_mem_eof_return(pem, 0);
    BIO_write(pem, contents.data, (int)contents.size);
    ERR_clear_error();
    return pem;
}

/* Takes the place of OpenSSL's prompt on the terminal, and notes that a passphrase was wanted. */
static int
refuse_passphrase(UNUSED char *passphrase, UNUSED int size, UNUSED int writing, void *wanted)
{
    *(bool *)wanted = true;
    return -1;
}

/* This and read_key free `pem`, and fail without a word if it is NULL. */
static int
read_chain(struct credential *credential, BIO *pem, const char *path, struct error *error)
{
    bool encrypted = false;

    if (pem == NULL)
        return -1;

    credential->chain = must_allocate(sk_X509_new_null());
    for (X509 *next; (next = PEM_read_bio_X509(pem, NULL, refuse_passphrase, &encrypted)) != NULL;)
        must_allocate(sk_X509_push(credential->chain, next) > 0 ? next : NULL);
    BIO_free(pem);

    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
        certs_openssl_error(error, "a certificate is damaged");
        return error_wrap(error, "%s", path);
    }
    ERR_clear_error();

    if (sk_X509_num(credential->chain) == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s holds no PEM certificate, which starts with "
                         "-----BEGIN CERTIFICATE-----",
                         path);
    return 0;
}

static int
read_key(struct credential *credential, BIO *pem, const char *path, const char *chain_path,
         struct error *error)
{
    bool encrypted = false;

    if (pem == NULL)
        return -1;
    credential->key = PEM_read_bio_PrivateKey(pem, NULL, refuse_passphrase, &encrypted);
    BIO_free(pem);

    bool matches = credential->key &&
                   X509_check_private_key(credential_leaf(credential), credential->key) == 1;
    ERR_clear_error();

    if (credential->key == NULL && encrypted)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s is encrypted; write a copy without a passphrase with `openssl pkey`",
                         path);
    if (credential->key == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "%s holds no PEM private key", path);
    if (!matches)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s is not the key of the first certificate in %s", path, chain_path);
    return 0;
}

int
credential_read(struct credential *credential, const char *chain_path, const char *key_path,
                struct error *error)
{
    if (read_chain(credential, open_pem(chain_path, error), chain_path, error) < 0 ||
        (key_path != NULL &&
         read_key(credential, open_pem(key_path, error), key_path, chain_path, error) < 0)) {
        credential_free(credential);
        return -1;
    }
    return 0;
}

static BIO *
open_text(const char *text)
{
    ERR_clear_error();
    return must_allocate(BIO_new_mem_buf(text, -1));
}

int
credential_parse(struct credential *credential, const char *chain, const char *key,
                 struct error *error)
{
    if (read_chain(credential, open_text(chain), "the chain", error) < 0 ||
        (key != NULL && read_key(credential, open_text(key), "the key", "the chain", error) < 0)) {
        credential_free(credential);
        return -1;
    }
    return 0;
}

void
credential_hold(struct credential *credential, X509 *certificate)
{
    sk_X509_pop_free(credential->chain, X509_free);
    credential->chain = must_allocate(sk_X509_new_reserve(NULL, 1));
    sk_X509_push(credential->chain, certificate);
}

int
credential_write(const struct credential *credential, const char *path, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *text = arena_printf(&scratch, "%s%s", credential_chain_pem(credential, &scratch),
                                    credential_key_pem(credential, &scratch));

    return file_replace(path, text, strlen(text), 0600, error);
}

void
credential_free(struct credential *credential)
{
    sk_X509_pop_free(credential->chain, X509_free);
    EVP_PKEY_free(credential->key);
    *credential = (struct credential){ 0 };
}

X509 *
credential_leaf(const struct credential *credential)
{
    return sk_X509_value(credential->chain, 0);
}

/* Frees `pem`. Writing a sound object to memory fails only when memory runs out. */
static char *
take_text(BIO *pem, bool written, struct arena *arena)
{
    char *data;
    long size = BIO_get_mem_data(must_allocate(written ? pem : NULL), &data);
    char *text = arena_copy(arena, data, (size_t)size);

    BIO_free(pem);
    return text;
}

char *
credential_chain_pem(const struct credential *credential, struct arena *arena)
{
    BIO *pem = must_allocate(BIO_new(BIO_s_mem()));
    bool written = true;

    for (int i = 0; written && i < sk_X509_num(credential->chain); i++)
        written = PEM_write_bio_X509(pem, sk_X509_value(credential->chain, i));
    return take_text(pem, written, arena);
}

char *
credential_key_pem(const struct credential *credential, struct arena *arena)
{
    BIO *pem = must_allocate(BIO_new(BIO_s_mem()));
    bool written = PEM_write_bio_PrivateKey(pem, credential->key, NULL, NULL, 0, NULL, NULL);

    return take_text(pem, written, arena);
}

char *
certificate_pem(const X509 *certificate, struct arena *arena)
{
    BIO *pem = must_allocate(BIO_new(BIO_s_mem()));

    return take_text(pem, PEM_write_bio_X509(pem, certificate), arena);
}

static int64_t
wall_ms(const ASN1_TIME *time)
{
    struct tm parts;

    return ASN1_TIME_to_tm(time, &parts) ? (int64_t)timegm(&parts) * 1000 : 0;
}

int64_t
certificate_starts_ms(const X509 *certificate)
{
    return wall_ms(X509_get0_notBefore(certificate));
}

int64_t
certificate_expires_ms(const X509 *certificate)
{
    return wall_ms(X509_get0_notAfter(certificate));
}

int
certificate_check_dates(const X509 *certificate, const char *path, struct error *error)
{
    int64_t now = clock_wall_ms();
    char date[CLOCK_TEXT_SIZE];

    if (certificate_expires_ms(certificate) <= now) {
        clock_format(certificate_expires_ms(certificate), date);
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the certificate in %s expired at %s; replace it", path, date);
    }
    if (certificate_starts_ms(certificate) > now) {
        clock_format(certificate_starts_ms(certificate), date);
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the certificate in %s is not valid until %s; check this host's clock",
                         path, date);
    }
    return 0;
}

/* NULL for a name of another kind, or a malformed one. */
static const char *
host_of_name(const GENERAL_NAME *name, struct arena *arena)
{
    char address[INET6_ADDRSTRLEN];
    struct error ignored;

    if (name->type != GEN_DNS && name->type != GEN_IPADD)
        return NULL;

    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, NULL);
    size_t size = (size_t)ASN1_STRING_length(value);
    const char *bytes = arena_copy(arena, ASN1_STRING_get0_data(value), size);

    if (name->type == GEN_DNS)
        return strlen(bytes) == size ? host_canonical(arena, bytes, &ignored) : NULL;
    if (size != sizeof(struct in_addr) && size != sizeof(struct in6_addr))
        return NULL;

    int family = size == sizeof(struct in_addr) ? AF_INET : AF_INET6;
    return arena_strdup(arena, inet_ntop(family, bytes, address, sizeof(address)));
}

struct strings
certificate_hosts(const X509 *certificate, struct arena *arena)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    struct strings hosts = { 0 };

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const char *host = host_of_name(sk_GENERAL_NAME_value(names, i), arena);

        if (host != NULL)
            strings_add(&hosts, arena, host);
    }
    GENERAL_NAMES_free(names);
    return hosts;
}
