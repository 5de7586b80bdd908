#include "ingress/tls.h"

#include "certs/credential.h"

static SSL_CTX *current;

static bool
present(SSL_CTX *context, const struct credential *own)
{
    bool ok = SSL_CTX_use_certificate(context, credential_leaf(own)) &&
              SSL_CTX_use_PrivateKey(context, own->key);

    for (int i = 1; ok && i < sk_X509_num(own->chain); i++)
        ok = SSL_CTX_add1_chain_cert(context, sk_X509_value(own->chain, i));
    return ok;
}

/* Naming the authorities lets a browser offer the right certificate. */
static bool
demand(SSL_CTX *context, const struct credential *authorities)
{
    bool ok = true;

    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    for (int i = 0; ok && i < sk_X509_num(authorities->chain); i++) {
        X509 *authority = sk_X509_value(authorities->chain, i);

        ok = X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority) &&
             SSL_CTX_add_client_CA(context, authority);
    }
    return ok;
}

int
tls_configure(const Ingress__Certificates *given, struct error *error)
{
    cleanup_credential struct credential own = { 0 }, authorities = { 0 };

    if (credential_parse(&own, given->chain, given->key, error) < 0 ||
        credential_parse(&authorities, given->client_ca, NULL, error) < 0)
        return -1;

    /* Without resumption, every connection is verified against the authorities of its time. */
    SSL_CTX *context = must_allocate(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);

    if (!present(context, &own) || !demand(context, &authorities)) {
        SSL_CTX_free(context);
        return certs_openssl_error(error, "cannot use the certificates");
    }
    SSL_CTX_free(current);
    current = context;
    return 0;
}

SSL *
tls_for_caller(void)
{
    if (current == NULL)
        return NULL;

    SSL *tls = must_allocate(SSL_new(current));
    SSL_set_accept_state(tls);
    return tls;
}

const char *
tls_caller_certificate(const SSL *tls, struct arena *arena)
{
    const X509 *certificate = tls == NULL ? NULL : SSL_get0_peer_certificate(tls);

    return certificate == NULL ? "" : certificate_pem(certificate, arena);
}
