#include "certs/supplied.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "certs/issue.h"

int
supplied_server(struct credential *server, const char *chain_path, const char *key_path,
                struct error *error)
{
    if (credential_read(server, chain_path, key_path, error) < 0 ||
        certificate_check_dates(credential_leaf(server), chain_path, error) < 0)
        return -1;

    if (EVP_PKEY_get_security_bits(server->key) < CERTS_MIN_SECURITY_BITS)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the key in %s is too weak; use P-256, or RSA with 2048 bits or more",
                         key_path);
    if ((X509_get_extended_key_usage(credential_leaf(server)) & XKU_SSL_SERVER) == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the certificate in %s is not for a server: it lacks the usage serverAuth",
                         chain_path);
    return 0;
}

int
supplied_authorities(struct credential *authorities, const char *path, struct error *error)
{
    if (credential_read(authorities, path, NULL, error) < 0)
        return -1;

    error_set(error, ERROR_INVALID_ARGUMENT,
              "%s holds no CA; give the certificate that signed the clients' certificates", path);
    for (int i = 0; i < sk_X509_num(authorities->chain); i++) {
        X509 *certificate = sk_X509_value(authorities->chain, i);

        if (X509_check_ca(certificate) && certificate_check_dates(certificate, path, error) == 0)
            return 0;
    }
    return -1;
}

static void
trust(X509_STORE *store, const struct credential *certificates)
{
    for (int i = 0; i < sk_X509_num(certificates->chain); i++)
        X509_STORE_add_cert(store, sk_X509_value(certificates->chain, i));
}

char *
supplied_root(const struct credential *server, const struct credential *authorities,
              struct arena *arena)
{
    X509_STORE *store = must_allocate(X509_STORE_new());
    X509_STORE_CTX *search = must_allocate(X509_STORE_CTX_new());
    char *root = NULL;

    trust(store, server);
    trust(store, authorities);
    X509_STORE_set_default_paths(store);

    if (X509_STORE_CTX_init(search, store, credential_leaf(server), NULL) &&
        X509_verify_cert(search) == 1) {
        STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(search);

        root = certificate_pem(sk_X509_value(chain, sk_X509_num(chain) - 1), arena);
    }

    X509_STORE_CTX_free(search);
    X509_STORE_free(store);
    ERR_clear_error();
    return root;
}
