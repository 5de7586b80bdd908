#include "cli/rpc/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include "base/text.h"
#include "certs/credential.h"

#define READ_AHEAD (256 * KIB)
#define DATE_SIZE 32
#define NEW_CERTIFICATES "ask the gateway's administrator for a token, and use `gateway join`"

struct tls {
    SSL *ssl;
    int fd;
    struct endpoint endpoint;
    bool heard;           /* the gateway has sent data, so it accepted our certificate */
    bool starved;         /* the last read wanted more from the socket */
    struct error refusal; /* why we turned the gateway's certificate down */
};

static const char *
library_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    return reason != NULL ? reason : "the connection was closed";
}

static const char *
format_date(const ASN1_TIME *time, char text[DATE_SIZE])
{
    struct tm parts;

    if (!ASN1_TIME_to_tm(time, &parts) || !strftime(text, DATE_SIZE, "%F %T UTC", &parts))
        return "an unreadable date";
    return text;
}

static const char *
offered_names(const X509 *certificate, struct arena *arena)
{
    struct strings hosts = certificate_hosts(certificate, arena);

    return hosts.count == 0 ? "no name" : text_join(arena, hosts.items, hosts.count, ", ");
}

static int
explain_refusal(X509_STORE_CTX *store, const struct tls *tls, struct error *error)
{
    const struct endpoint *endpoint = &tls->endpoint;
    cleanup_arena struct arena arena = { 0 };
    const X509 *certificate = X509_STORE_CTX_get_current_cert(store);
    int reason = X509_STORE_CTX_get_error(store);
    char date[DATE_SIZE];

    switch (reason) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the gateway's certificate is not for %s; it is for: %s\n"
                         "Connect by one of those, or restart the gateway with: --server-san %s",
                         endpoint->host, offered_names(certificate, &arena), endpoint->host);
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the gateway's certificate expired on %s; its operator must renew it",
                         format_date(X509_get0_notAfter(certificate), date));
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the gateway's certificate is not valid until %s; check both clocks",
                         format_date(X509_get0_notBefore(certificate), date));
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        if (SSL_get_certificate(tls->ssl) == NULL)
            return error_set(
                error, ERROR_UNAUTHENTICATED,
                "the certificate at %s is not signed by a CA that you trust\n"
                "Get ca.crt from its operator, and add the gateway with: --certs FOLDER",
                endpoint->authority);
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the certificate at %s is not signed by the CA registered for this "
                         "gateway: its CA was replaced, or another server has the port\n"
                         "Restart a gateway of your own, which registers itself again; "
                         "otherwise " NEW_CERTIFICATES ".",
                         endpoint->authority);
    default:
        return error_set(error, ERROR_UNAUTHENTICATED, "cannot trust the certificate at %s: %s",
                         endpoint->authority, X509_verify_cert_error_string(reason));
    }
}

static int
on_verified(int trusted, X509_STORE_CTX *store)
{
    SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct tls *tls = SSL_get_app_data(ssl);

    if (!trusted)
        explain_refusal(store, tls, &tls->refusal);
    return trusted;
}

/*
 * A gateway that dislikes our certificate hangs up without a reason, and under TLS 1.3 only after
 * our half of the handshake is done. So the certificate is the suspect until data arrives.
 */
static int
explain_failure(const struct tls *tls, struct error *error)
{
    const X509 *ours = SSL_get_certificate(tls->ssl);
    const char *authority = tls->endpoint.authority;
    char date[DATE_SIZE];

    if (tls->refusal.code != ERROR_NONE) {
        *error = tls->refusal;
        return -1;
    }
    if (tls->heard)
        return error_set(error, ERROR_UNAVAILABLE, "lost the connection to the gateway at %s",
                         authority);
    if (SSL_get0_peer_certificate(tls->ssl) == NULL)
        return error_set(error, ERROR_UNAVAILABLE,
                         "no TLS handshake with %s (%s); check that it is a gateway's port",
                         authority, library_reason());
    if (ours == NULL)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the gateway at %s wants a client certificate; a login is for its other "
                         "port, --oidc-port",
                         authority);
    if (X509_cmp_current_time(X509_get0_notAfter(ours)) < 0)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "your client certificate expired on %s; " NEW_CERTIFICATES,
                         format_date(X509_get0_notAfter(ours), date));
    if (X509_cmp_current_time(X509_get0_notBefore(ours)) > 0)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "your client certificate is not valid until %s; check both clocks",
                         format_date(X509_get0_notBefore(ours), date));
    return error_set(error, ERROR_UNAUTHENTICATED,
                     "the gateway at %s did not accept your client certificate; " NEW_CERTIFICATES,
                     authority);
}

static int
trust_certificate(SSL_CTX *context, X509 *certificate)
{
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
}

static int
present_certificate(SSL_CTX *context, X509 *certificate)
{
    if (SSL_CTX_get0_certificate(context) == NULL)
        return SSL_CTX_use_certificate(context, certificate);
    return (int)SSL_CTX_add1_chain_cert(context, certificate);
}

static bool
load_certificates(SSL_CTX *context, const char *pem, int (*use)(SSL_CTX *, X509 *))
{
    BIO *input = must_allocate(BIO_new_mem_buf(pem, -1));
    X509 *certificate;
    bool loaded = false;

    while ((certificate = PEM_read_bio_X509(input, NULL, NULL, NULL)) != NULL) {
        loaded = use(context, certificate) == 1;
        X509_free(certificate);
        if (!loaded)
            break;
    }
    BIO_free(input);
    return loaded;
}

static bool
load_key(SSL_CTX *context, const char *pem)
{
    static char no_passphrase[] = "";
    BIO *input = must_allocate(BIO_new_mem_buf(pem, -1));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, no_passphrase);
    bool loaded = key != NULL && SSL_CTX_use_PrivateKey(context, key) == 1 &&
                  SSL_CTX_check_private_key(context) == 1;

    EVP_PKEY_free(key);
    BIO_free(input);
    return loaded;
}

static int
load_identity(SSL_CTX *context, const struct tls_identity *identity, struct error *error)
{
    const char *fault = NULL;

    if (identity->authority == NULL)
        SSL_CTX_set_default_verify_paths(context);
    else if (!load_certificates(context, identity->authority, trust_certificate))
        fault = "ca.crt holds no usable certificate";

    if (identity->certificate == NULL)
        return fault == NULL ? 0 : error_set(error, ERROR_FAILED_PRECONDITION, "%s", fault);
    if (fault == NULL && !load_certificates(context, identity->certificate, present_certificate))
        fault = "tls.crt holds no usable certificate";
    if (fault == NULL && !load_key(context, identity->key))
        fault = "tls.key is not the unencrypted key of tls.crt";

    if (fault != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION, "%s; " NEW_CERTIFICATES, fault);
    return 0;
}

static SSL *
new_session(const struct tls_identity *identity, struct error *error)
{
    /* The process is about to end anyway, and OpenSSL's own tidying takes measurable time. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);

    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (context == NULL) {
        error_set(error, ERROR_INTERNAL, "cannot set OpenSSL up: %s", library_reason());
        return NULL;
    }

    /* gRPC's server knows only P-256, and a wrong first offer costs a round trip. */
    SSL_CTX_set1_groups_list(context, "P-256:X25519:P-384");
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, on_verified);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);

    SSL *ssl = load_identity(context, identity, error) < 0 ? NULL : must_allocate(SSL_new(context));
    SSL_CTX_free(context);
    return ssl;
}

static int
aim_session(struct tls *tls, struct error *error)
{
    static const unsigned char protocols[] = { 2, 'h', '2' };
    X509_VERIFY_PARAM *expected = SSL_get0_param(tls->ssl);
    char *host = tls->endpoint.host;

    /* As for gRPC's own clients, ca.crt may hold an intermediate CA. */
    X509_VERIFY_PARAM_set_flags(expected, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);

    bool named = X509_VERIFY_PARAM_set1_ip_asc(expected, host) == 1 ||
                 (X509_VERIFY_PARAM_set1_host(expected, host, 0) == 1 &&
                  SSL_set_tlsext_host_name(tls->ssl, host) == 1);
    if (!named || SSL_set_alpn_protos(tls->ssl, protocols, sizeof protocols) != 0 ||
        SSL_set_app_data(tls->ssl, tls) != 1 || SSL_set_fd(tls->ssl, tls->fd) != 1)
        return error_set(error, ERROR_INTERNAL, "cannot set TLS up: %s", library_reason());
    return 0;
}

static int
shake_hands(struct tls *tls, int64_t deadline_ms, struct error *error)
{
    for (;;) {
        ERR_clear_error();
        int state = SSL_get_error(tls->ssl, SSL_connect(tls->ssl));

        if (state == SSL_ERROR_NONE)
            return 0;
        if (state != SSL_ERROR_WANT_READ && state != SSL_ERROR_WANT_WRITE)
            return explain_failure(tls, error);
        if (endpoint_await(tls->fd, state == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline_ms))
            return error_set(error, ERROR_UNAVAILABLE,
                             "%s took the connection but does not answer; check the gateway's log",
                             tls->endpoint.authority);
    }
}

struct tls *
tls_connect(const struct endpoint *endpoint, const struct tls_identity *identity,
            int64_t deadline_ms, struct error *error)
{
    struct tls *tls = xcalloc(1, sizeof *tls);

    tls->endpoint = *endpoint;
    tls->fd = endpoint_dial(endpoint, deadline_ms, error);
    if (tls->fd >= 0)
        tls->ssl = new_session(identity, error);

    if (tls->ssl == NULL || aim_session(tls, error) < 0 ||
        shake_hands(tls, deadline_ms, error) < 0) {
        tls_close(tls);
        return NULL;
    }
    return tls;
}

void
tls_close(struct tls *tls)
{
    SSL_free(tls->ssl);
    close_fd(&tls->fd);
    free(tls);
}

int
tls_fd(const struct tls *tls)
{
    return tls->fd;
}

static bool
must_wait(const struct tls *tls)
{
    int state = SSL_get_error(tls->ssl, 0);

    return state == SSL_ERROR_WANT_READ || state == SSL_ERROR_WANT_WRITE;
}

ssize_t
tls_read(struct tls *tls, void *data, size_t size, struct error *error)
{
    size_t got;

    ERR_clear_error();
    tls->starved = SSL_read_ex(tls->ssl, data, size, &got) != 1;
    if (tls->starved)
        return must_wait(tls) ? 0 : explain_failure(tls, error);

    tls->heard = true;
    return (ssize_t)got;
}

bool
tls_has_input(const struct tls *tls)
{
    /* Half a record counts as pending too, but only the socket can complete it. */
    return !tls->starved && SSL_has_pending(tls->ssl);
}

int
tls_write(struct tls *tls, struct buffer *output, struct error *error)
{
    while (output->size > 0) {
        size_t written;

        ERR_clear_error();
        if (SSL_write_ex(tls->ssl, output->data, output->size, &written) != 1)
            return must_wait(tls) ? 0 : explain_failure(tls, error);
        buffer_consume(output, written);
    }
    return 0;
}
