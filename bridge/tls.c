#include "bridge/tls.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"

/* A peer whose host has died says nothing, and is given up on after about this long. */
#define SILENCE_MS 8000
#define PROBE_AFTER_SECONDS 4
#define PROBE_EVERY_SECONDS 1

static int
fail(struct error *error, enum error_code code)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    error_set(error, code, "TLS: %s", reason != NULL ? reason : "the connection was closed");
    ERR_clear_error();
    return -1;
}

static X509 *
parse_certificate(const char *pem)
{
    BIO *input = must_allocate(BIO_new_mem_buf(pem, -1));
    X509 *certificate = PEM_read_bio_X509(input, NULL, NULL, "");

    BIO_free(input);
    return certificate;
}

static bool
load(SSL_CTX *context, const char *authority_pem, const char *certificate_pem, const char *key_pem)
{
    BIO *input = must_allocate(BIO_new_mem_buf(key_pem, -1));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    X509 *authority = parse_certificate(authority_pem);
    X509 *certificate = parse_certificate(certificate_pem);

    bool loaded = key != NULL && authority != NULL && certificate != NULL &&
                  X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority) == 1 &&
                  SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1) == 1;

    X509_free(certificate);
    X509_free(authority);
    EVP_PKEY_free(key);
    BIO_free(input);
    return loaded;
}

SSL_CTX *
tls_context(const char *authority, const char *certificate, const char *key, struct error *error)
{
    SSL_CTX *context = must_allocate(SSL_CTX_new(TLS_method()));

    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    if (load(context, authority, certificate, key))
        return context;

    SSL_CTX_free(context);
    fail(error, ERROR_FAILED_PRECONDITION);
    return NULL;
}

/* After a call has returned `result`: waits until it is worth repeating, or fails. */
static int
await(SSL *tls, int result, int64_t deadline_ms, struct error *error)
{
    int need = SSL_get_error(tls, result);
    struct pollfd wait = { SSL_get_fd(tls), need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, 0 };
    int64_t left_ms = deadline_ms - clock_steady_ms();

    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return fail(error, ERROR_UNAVAILABLE);
    if (left_ms <= 0 || poll(&wait, 1, (int)left_ms) == 0)
        return error_set(error, ERROR_UNAVAILABLE, "TLS: no answer in time");
    return 0;
}

static void
tune(int fd)
{
    static const struct {
        int level;
        int name;
        int value;
    } options[] = {
        { IPPROTO_TCP, TCP_NODELAY, 1 },
        { SOL_SOCKET, SO_KEEPALIVE, 1 },
        { IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS },
        { IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_SECONDS },
        { IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_MS },
    };

    for (size_t i = 0; i < COUNT(options); i++)
        (void)setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

static SSL *
shake_hands(SSL_CTX *context, int fd, int (*step)(SSL *), int64_t deadline_ms, struct error *error)
{
    SSL *tls = must_allocate(SSL_new(context));
    int result;

    tune(fd);
    SSL_set_fd(tls, fd);
    ERR_clear_error();
    while ((result = step(tls)) != 1) {
        if (await(tls, result, deadline_ms, error) < 0) {
            SSL_free(tls);
            return NULL;
        }
    }
    return tls;
}

SSL *
tls_accept(SSL_CTX *context, int fd, int64_t deadline_ms, struct error *error)
{
    return shake_hands(context, fd, SSL_accept, deadline_ms, error);
}

SSL *
tls_connect(SSL_CTX *context, int fd, int64_t deadline_ms, struct error *error)
{
    return shake_hands(context, fd, SSL_connect, deadline_ms, error);
}

int
tls_send_line(SSL *tls, const char *line, int64_t deadline_ms, struct error *error)
{
    cleanup_free char *text = xasprintf("%s\n", line);
    int result;

    /* It is shorter than a record, so it is never written in part. */
    while ((result = SSL_write(tls, text, (int)strlen(text))) <= 0) {
        if (await(tls, result, deadline_ms, error) < 0)
            return -1;
    }
    return 0;
}

int
tls_receive_line(SSL *tls, char line[TLS_MAX_LINE], int64_t deadline_ms, struct error *error)
{
    for (size_t length = 0; length < TLS_MAX_LINE;) {
        int result = SSL_read(tls, line + length, 1);

        if (result <= 0 && await(tls, result, deadline_ms, error) < 0)
            return -1;
        if (result > 0 && line[length++] == '\n') {
            line[length - 1] = '\0';
            return 0;
        }
    }
    return error_set(error, ERROR_UNAVAILABLE, "the gateway's first line is too long");
}

static ssize_t
as_system_call(SSL *tls, int result)
{
    if (result > 0)
        return result;

    int need = SSL_get_error(tls, result);
    ERR_clear_error();
    errno = need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return -1;
}

static ssize_t
wire_read(void *tls, void *data, size_t size)
{
    return as_system_call(tls, SSL_read(tls, data, (int)MIN(size, INT_MAX)));
}

static ssize_t
wire_write(void *tls, const void *data, size_t size)
{
    return as_system_call(tls, SSL_write(tls, data, (int)MIN(size, INT_MAX)));
}

static void
wire_close(void *context)
{
    SSL *tls = context;

    tls_close(&tls);
}

struct bridge_wire
tls_wire(SSL *tls)
{
    return (struct bridge_wire){
        .fd = SSL_get_fd(tls),
        .read = wire_read,
        .write = wire_write,
        .close = wire_close,
        .context = tls,
    };
}

void
tls_close(SSL **tls)
{
    if (*tls != NULL)
        close(SSL_get_fd(*tls));
    SSL_free(take_pointer(tls));
}
