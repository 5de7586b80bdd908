#include "sidecar/dial.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/text.h"

#define CONNECT_MS 1500
#define GREETING_MS 10000
#define MAX_REDIRECTS 4

static int
connect_to(const struct addrinfo *place)
{
    cleanup_fd int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct pollfd wait = { .fd = fd, .events = POLLOUT };
    int failure = ETIMEDOUT;

    if (fd < 0 || (connect(fd, place->ai_addr, place->ai_addrlen) < 0 && errno != EINPROGRESS))
        return -1;
    if (poll(&wait, 1, CONNECT_MS) > 0)
        (void)getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(failure) });

    errno = failure;
    return failure == 0 ? take_fd(&fd) : -1;
}

static int
open_socket(const char *address, struct error *error)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    cleanup_arena struct arena arena = { 0 };
    struct addrinfo *places;
    const char *host, *port;
    int fd = -1;

    if (host_split(&arena, address, &host, &port, error) < 0)
        return -1;

    int failure = getaddrinfo(host, port, &hints, &places);
    if (failure != 0)
        return error_set(error, ERROR_UNAVAILABLE, "%s", gai_strerror(failure));

    for (const struct addrinfo *place = places; place != NULL && fd < 0; place = place->ai_next)
        fd = connect_to(place);
    if (fd < 0)
        error_errno(error, "cannot connect");
    freeaddrinfo(places);
    return fd;
}

static SSL *
greet(SSL_CTX *context, const char *address, char redirect[TLS_MAX_LINE], struct error *error)
{
    cleanup_fd int fd = open_socket(address, error);
    int64_t deadline = clock_steady_ms() + GREETING_MS;

    if (fd < 0)
        return NULL;

    cleanup_tls SSL *tls = tls_connect(context, fd, deadline, error);
    if (tls == NULL)
        return NULL;

    take_fd(&fd);
    return tls_receive_line(tls, redirect, deadline, error) < 0 ? NULL : take_pointer(&tls);
}

SSL *
dial_gateway(SSL_CTX *context, const char *address, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    char redirect[TLS_MAX_LINE];

    for (int i = 0; i <= MAX_REDIRECTS; i++) {
        cleanup_tls SSL *tls = greet(context, address, redirect, error);

        if (tls == NULL) {
            error_wrap(error, "%s", address);
            return NULL;
        }
        if (text_empty(redirect))
            return take_pointer(&tls);
        address = arena_strdup(&arena, redirect);
    }

    error_set(error, ERROR_UNAVAILABLE, "%s: too many redirects", address);
    return NULL;
}
