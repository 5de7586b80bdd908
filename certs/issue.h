/* Making certificates that strict verifiers accept. Nothing here touches the disk. */
#pragma once

#include "certs/credential.h"

#define CERTS_DAY_MS ((int64_t)24 * 60 * 60 * 1000)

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

/* The same for a new P-256 key. Replaces what the credential held, if it succeeds. */
int issue_credential(struct credential *, const struct certificate_profile *,
                     const struct credential *issuer, struct error *);
