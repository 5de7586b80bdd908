/* Making certificates that strict verifiers accept. Nothing here touches the disk. */
#pragma once

#include "base/buffer.h"
#include "certs/credential.h"

#define CERTS_DAY_MS ((int64_t)24 * 60 * 60 * 1000)

/* RSA with 2048 bits. */
#define CERTS_MIN_SECURITY_BITS 112

enum certificate_use {
    CERTIFICATE_AUTHORITY, /* signs leaves, and no further authority */
    CERTIFICATE_SERVER,
    CERTIFICATE_CLIENT,
};

struct certificate_profile {
    enum certificate_use use;
    const char *name;     /* the subject's CN: 1 to 64 characters */
    const char *role;     /* its OU, or NULL */
    struct strings hosts; /* a server's DNS names and IP addresses */
    int64_t lifetime_ms;  /* from now; cut to what is left of the issuer's */
};

/* Certifies a public key. With no issuer, `key` must be a private one, and signs for itself. */
X509 *issue_certificate(const struct certificate_profile *, EVP_PKEY *key,
                        const struct credential *issuer, struct error *);

/*
 * The same for the credential's key, which is made if it has none. A renewal thus changes only the
 * certificate, and whoever reads the two from separate files never finds them at odds.
 */
int issue_credential(struct credential *, const struct certificate_profile *,
                     const struct credential *issuer, struct error *);

/* A new P-256 key. */
EVP_PKEY *issue_key(struct error *);

/* Whether a certificate that we issued should be renewed. */
bool certificate_is_past_half_life(const X509 *);

/* As a SubjectPublicKeyInfo in DER. A key that is too weak to certify does not unpack. */
struct slice public_key_pack(const EVP_PKEY *, struct arena *);
EVP_PKEY *public_key_unpack(struct slice der, struct error *);
