#include "certs/issue.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/random.h"

/* A client whose clock is slow, or set to the wrong zone, still accepts a new certificate. */
#define BACKDATE_MS CERTS_DAY_MS

#define MAX_PUBLIC_KEY (2 * KIB)

static const struct {
    const char *constraints;
    const char *usage;
    const char *purpose;
} uses[] = {
    [CERTIFICATE_AUTHORITY] = { "critical,CA:TRUE,pathlen:0", "critical,keyCertSign,cRLSign",
                                NULL },
    [CERTIFICATE_SERVER] = { "critical,CA:FALSE", "critical,digitalSignature", "serverAuth" },
    [CERTIFICATE_CLIENT] = { "critical,CA:FALSE", "critical,digitalSignature", "clientAuth" },
};

static bool
set_serial(X509 *certificate)
{
    unsigned char serial[16];

    /* Positive, and with no leading zero for a strict parser to refuse. */
    random_bytes(serial, sizeof(serial));
    serial[0] = 0x40 | (serial[0] & 0x3f);
    return ASN1_STRING_set(X509_get_serialNumber(certificate), serial, sizeof(serial));
}

static bool
add_to_subject(X509 *certificate, int field, const char *text)
{
    return text == NULL ||
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool
set_names(X509 *certificate, const struct certificate_profile *profile, const X509 *signer)
{
    return add_to_subject(certificate, NID_organizationalUnitName, profile->role) &&
           add_to_subject(certificate, NID_commonName, profile->name) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(signer));
}

static bool
set_dates(X509 *certificate, int64_t lifetime_ms, const X509 *signer)
{
    int64_t now = clock_wall_ms(), end = now + lifetime_ms;

    if (signer != certificate)
        end = MIN(end, certificate_expires_ms(signer));
    return ASN1_TIME_set(X509_getm_notBefore(certificate), (now - BACKDATE_MS) / 1000) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), end / 1000);
}

static bool
add_extension(X509 *certificate, X509 *signer, int kind, const char *value)
{
    X509V3_CTX context = { 0 };

    if (value == NULL)
        return true;
    X509V3_set_ctx(&context, signer, certificate, NULL, NULL, 0);

    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, kind, value);
    bool added = extension != NULL && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool
add_extensions(X509 *certificate, enum certificate_use use, X509 *signer)
{
    return add_extension(certificate, signer, NID_basic_constraints, uses[use].constraints) &&
           add_extension(certificate, signer, NID_key_usage, uses[use].usage) &&
           add_extension(certificate, signer, NID_ext_key_usage, uses[use].purpose) &&
           add_extension(certificate, signer, NID_subject_key_identifier, "hash") &&
           add_extension(certificate, signer, NID_authority_key_identifier, "keyid:always");
}

/* Builds the names as objects: in OpenSSL's notation, a comma in one would start another. */
static bool
add_hosts(X509 *certificate, const struct strings *hosts)
{
    cleanup_arena struct arena scratch = { 0 };
    GENERAL_NAMES *names = must_allocate(GENERAL_NAMES_new());
    bool added = true;

    for (size_t i = 0; added && i < hosts->count; i++) {
        const char *address = host_address(&scratch, hosts->items[i]);
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, address ? GEN_IPADD : GEN_DNS,
                                              address ? address : hosts->items[i], 0);

        added = name != NULL && sk_GENERAL_NAME_push(names, name) > 0;
    }
    if (added && hosts->count > 0)
        added = X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, 0) == 1;

    GENERAL_NAMES_free(names);
    return added;
}

X509 *
issue_certificate(const struct certificate_profile *profile, EVP_PKEY *key,
                  const struct credential *issuer, struct error *error)
{
    X509 *certificate = must_allocate(X509_new());
    X509 *signer = issuer != NULL ? credential_leaf(issuer) : certificate;

    if (X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
        X509_set_pubkey(certificate, key) && set_names(certificate, profile, signer) &&
        set_dates(certificate, profile->lifetime_ms, signer) &&
        add_extensions(certificate, profile->use, signer) &&
        add_hosts(certificate, &profile->hosts) &&
        X509_sign(certificate, issuer != NULL ? issuer->key : key, EVP_sha256()) > 0)
        return certificate;

    X509_free(certificate);
    certs_openssl_error(error, "cannot make a certificate");
    return NULL;
}

int
issue_credential(struct credential *credential, const struct certificate_profile *profile,
                 const struct credential *issuer, struct error *error)
{
    if (credential->key == NULL && (credential->key = issue_key(error)) == NULL)
        return -1;

    X509 *certificate = issue_certificate(profile, credential->key, issuer, error);
    if (certificate == NULL)
        return -1;

    credential_hold(credential, certificate);
    return 0;
}

EVP_PKEY *
issue_key(struct error *error)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");

    if (key == NULL)
        certs_openssl_error(error, "cannot make a key");
    return key;
}

bool
certificate_is_past_half_life(const X509 *certificate)
{
    int64_t issued = certificate_starts_ms(certificate) + BACKDATE_MS;

    return clock_wall_ms() > issued + (certificate_expires_ms(certificate) - issued) / 2;
}

struct slice
public_key_pack(const EVP_PKEY *key, struct arena *arena)
{
    unsigned char *der = NULL;
    size_t size = (size_t)i2d_PUBKEY(key, &der);
    struct slice packed = { arena_copy(arena, must_allocate(der), size), size };

    OPENSSL_free(der);
    return packed;
}

EVP_PKEY *
public_key_unpack(struct slice der, struct error *error)
{
    const unsigned char *at = der.data;
    EVP_PKEY *key =
        der.size == 0 || der.size > MAX_PUBLIC_KEY ? NULL : d2i_PUBKEY(NULL, &at, (long)der.size);

    if (key != NULL && (EVP_PKEY_is_a(key, "EC") || EVP_PKEY_is_a(key, "RSA")) &&
        EVP_PKEY_get_security_bits(key) >= CERTS_MIN_SECURITY_BITS)
        return key;

    EVP_PKEY_free(key);
    ERR_clear_error();
    error_invalid(
        error, "public_key",
        "must be a SubjectPublicKeyInfo in DER, for P-256 or for RSA of 2048 bits or more");
    return NULL;
}
