#include "egress/net/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "certs/credential.h"
#include "egress/net/authority.h"
#include "policy/address.h"

#define MAX_HELLO_SIZE (64 * KIB)

/* As ALPN spells them. */
#define HTTP1 "\x08http/1.1"
#define HTTP2 "\x02h2"

static const char *const offers[] = {
    [TLS_OFFER_NOTHING] = "",
    [TLS_OFFER_HTTP1] = HTTP1,
    [TLS_OFFER_HTTP1_FIRST] = HTTP1 HTTP2,
    [TLS_OFFER_HTTP2_FIRST] = HTTP2 HTTP1,
};

static char *roots_file;
static char *roots_folder;

void
tls_set_roots(const char *file, const char *folder)
{
    roots_file = text_empty(file) ? NULL : xstrdup(file);
    roots_folder = text_empty(folder) ? NULL : xstrdup(folder);
}

static SSL_CTX *
new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = must_allocate(SSL_CTX_new(method));

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);

    /* The first is the fastest where the processor has AES, and what most servers choose. */
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    return context;
}

/* The entry of an ALPN list that names the best HTTP, or NULL. */
static const uint8_t *
find_http(const uint8_t *list, size_t size)
{
    static const char *const known[] = { HTTP2, HTTP1 };

    for (size_t i = 0; i < COUNT(known); i++) {
        size_t length = strlen(known[i]);

        for (size_t at = 0; at + length <= size; at += 1 + (size_t)list[at]) {
            if (memcmp(list + at, known[i], length) == 0)
                return list + at;
        }
    }
    return NULL;
}

static int
choose_protocol(UNUSED SSL *tls, const uint8_t **chosen, uint8_t *length, const uint8_t *list,
                unsigned size, UNUSED void *context)
{
    const uint8_t *entry = find_http(list, size);

    if (entry == NULL)
        return SSL_TLSEXT_ERR_NOACK;
    *chosen = entry + 1;
    *length = entry[0];
    return SSL_TLSEXT_ERR_OK;
}

struct hello_reading {
    struct hello *hello;
    struct error *error;
    int result;
};

static int
read_name(const uint8_t *data, size_t size, struct hello *hello, struct error *error)
{
    /* The list's length, the kind of name, the name's length, and exactly one name. */
    if (size < 5 || data[2] != TLSEXT_NAMETYPE_host_name ||
        (size_t)(data[0] << 8 | data[1]) != size - 2 ||
        (size_t)(data[3] << 8 | data[4]) != size - 5)
        return error_set(error, ERROR_INVALID_ARGUMENT, "the TLS server name is malformed");
    return host_normalize((const char *)data + 5, size - 5, hello->name, error);
}

/* Stops the handshake, if it is only tls_read_hello's. */
static int
heard_hello(SSL *tls, UNUSED int *alert, UNUSED void *context)
{
    struct hello_reading *reading = SSL_get_app_data(tls);
    const uint8_t *data;
    size_t size;

    if (reading == NULL)
        return SSL_CLIENT_HELLO_SUCCESS;

    reading->result = 1;
    if (SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &data, &size) &&
        read_name(data, size, reading->hello, reading->error) < 0)
        reading->result = -1;

    if (SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_application_layer_protocol_negotiation, &data,
                                  &size) &&
        size > 2) {
        reading->hello->offers_http = find_http(data + 2, size - 2) != NULL;
        reading->hello->offers_others = !reading->hello->offers_http;
    }
    return SSL_CLIENT_HELLO_RETRY;
}

static SSL *
new_server(void)
{
    static SSL_CTX *context;

    if (context == NULL) {
        context = new_context(TLS_server_method());
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
        SSL_CTX_set_client_hello_cb(context, heard_hello, NULL);
    }

    SSL *tls = must_allocate(SSL_new(context));
    SSL_set_accept_state(tls);
    return tls;
}

int
tls_read_hello(struct slice bytes, struct hello *hello, struct error *error)
{
    struct hello_reading reading = { .hello = hello, .error = error };
    BIO *input = must_allocate(BIO_new_mem_buf(bytes.data, (int)MIN(bytes.size, MAX_HELLO_SIZE)));
    SSL *tls = new_server();

    *hello = (struct hello){ 0 };
    BIO_set_mem_eof_return(input, -1);
    SSL_set_bio(tls, input, must_allocate(BIO_new(BIO_s_null())));
    SSL_set_app_data(tls, &reading);

    int kind = SSL_get_error(tls, SSL_do_handshake(tls));
    if (reading.result == 0 && (kind != SSL_ERROR_WANT_READ || bytes.size >= MAX_HELLO_SIZE))
        reading.result = error_set(error, ERROR_INVALID_ARGUMENT, "the TLS hello is malformed");

    SSL_free(tls);
    ERR_clear_error();
    return reading.result;
}

SSL *
tls_accept(const char *host, struct error *error)
{
    SSL *tls = new_server();

    if (authority_certify(tls, host, error) == 0)
        return tls;
    SSL_free(tls);
    return NULL;
}

/* Whether the system's folder is indexed, as Debian's is. One well-known root stands for all. */
static bool
system_folder_is_indexed(void)
{
    cleanup_free char *isrg_root_x1 = xasprintf("%s/4042bcee.0", X509_get_default_cert_dir());

    return access(isrg_root_x1, R_OK) == 0;
}

static int
load_roots(SSL_CTX *context, struct error *error)
{
    if (roots_file != NULL && !SSL_CTX_load_verify_file(context, roots_file)) {
        certs_openssl_error(error, roots_file);
        return error_wrap(error, "cannot read the gateway's SSL_CERT_FILE");
    }

    /* Parsing the system's whole bundle takes longer than most connections last. */
    if (roots_file == NULL && (roots_folder != NULL || !system_folder_is_indexed()))
        (void)SSL_CTX_set_default_verify_file(context);

    (void)SSL_CTX_load_verify_dir(context,
                                  roots_folder ? roots_folder : X509_get_default_cert_dir());
    ERR_clear_error();
    return 0;
}

SSL *
tls_connect(const char *host, enum tls_offer offer, struct error *error)
{
    static SSL_CTX *context;
    struct address address;

    if (context == NULL) {
        context = new_context(TLS_client_method());
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        if (load_roots(context, error) < 0) {
            SSL_CTX_free(take_pointer(&context));
            return NULL;
        }
    }

    SSL *tls = must_allocate(SSL_new(context));
    SSL_set_connect_state(tls);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);

    bool named = address_parse(host, &address)
                     ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host)
                     : SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host);
    if (named &&
        SSL_set_alpn_protos(tls, (const uint8_t *)offers[offer], strlen(offers[offer])) == 0)
        return tls;

    SSL_free(tls);
    certs_openssl_error(error, "cannot start TLS");
    return NULL;
}

bool
tls_chose_http2(const SSL *tls)
{
    const uint8_t *name;
    unsigned length;

    SSL_get0_alpn_selected(tls, &name, &length);
    return length == 2 && memcmp(name, "h2", 2) == 0;
}
