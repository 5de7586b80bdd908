/* Certificates and keys, between OpenSSL's objects and PEM. Every error names the file. */
#pragma once

#include <openssl/x509.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* Certificates, and perhaps the key of the first. A zeroed one is empty. */
struct credential {
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

#define cleanup_credential CLEANUP(credential_free)

/*
 * Reads one or more certificates and, unless `key_path` is NULL, the key of the first. The two may
 * be one file. After an error the credential is empty.
 */
int credential_read(struct credential *, const char *chain_path, const char *key_path,
                    struct error *);

/* The same from PEM text. `key` may be NULL. */
int credential_parse(struct credential *, const char *chain, const char *key, struct error *);

/* Takes the certificate, in place of the chain that there was. The key stays. */
void credential_hold(struct credential *, X509 *);

/* Writes one file for its owner alone, so that no crash can part a key from its certificate. */
int credential_write(const struct credential *, const char *path, struct error *);

void credential_free(struct credential *);

/* The first certificate. */
X509 *credential_leaf(const struct credential *);

char *credential_chain_pem(const struct credential *, struct arena *);
char *credential_key_pem(const struct credential *, struct arena *);
char *certificate_pem(const X509 *, struct arena *);

/* These give 0 for a malformed time. */
int64_t certificate_starts_ms(const X509 *);
int64_t certificate_expires_ms(const X509 *);

/* Fails unless it is valid now. */
int certificate_check_dates(const X509 *, const char *path, struct error *);

/* Its alternative names that are DNS names or IP addresses, spelt as in base/host.h. */
struct strings certificate_hosts(const X509 *, struct arena *);

/* Sets an error that ends with OpenSSL's reason, and empties OpenSSL's queue. Returns -1. */
int certs_openssl_error(struct error *, const char *what);
