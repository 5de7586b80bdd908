#include "cli/rpc/endpoint.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <strings.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#define SCHEME "https://"
#define HTTPS_PORT 443
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
#define IPV6_CHARACTERS "abcdefABCDEF0123456789.:"

static int
malformed(const char *url, struct error *error)
{
    return error_set(error, ERROR_INVALID_ARGUMENT,
                     "\"%s\" is not a gateway's endpoint; write it as https://HOST:PORT", url);
}

int
endpoint_parse(const char *url, struct endpoint *endpoint, struct error *error)
{
    const char *host = url;

    if (strncasecmp(url, SCHEME, strlen(SCHEME)) == 0)
        host += strlen(SCHEME);
    else if (strstr(url, "://") != NULL)
        return error_set(
            error, ERROR_INVALID_ARGUMENT,
            "cannot use %s: a gateway is reached with mutual TLS, at https://HOST:PORT", url);

    bool bracketed = *host == '[';
    host += bracketed;
    size_t length = strspn(host, bracketed ? IPV6_CHARACTERS : NAME_CHARACTERS);
    if (length == 0 || length > ENDPOINT_MAX_HOST || (bracketed && host[length] != ']'))
        return malformed(url, error);

    const char *rest = host + length + bracketed;
    uint64_t port = HTTPS_PORT;
    if (*rest == ':') {
        cleanup_free char *digits = xstrndup(rest + 1, strcspn(rest + 1, "/"));

        if (number_parse(digits, 1, UINT16_MAX, &port, error) < 0)
            return error_wrap(error, "the port of %s", url);
        rest += 1 + strlen(digits);
    }
    if (*rest != '\0' && !text_equal(rest, "/"))
        return malformed(url, error);

    endpoint->port = (uint16_t)port;
    (void)snprintf(endpoint->host, sizeof endpoint->host, "%.*s", (int)length, host);
    (void)snprintf(endpoint->authority, sizeof endpoint->authority, "%s%.*s%s:%u",
                   bracketed ? "[" : "", (int)length, host, bracketed ? "]" : "", endpoint->port);
    return 0;
}

int
endpoint_await(int fd, short events, int64_t deadline_ms)
{
    struct pollfd watched = { .fd = fd, .events = events };
    int ready;

    do
        ready = poll(&watched, 1, (int)MAX(deadline_ms - clock_steady_ms(), 0));
    while (ready < 0 && errno == EINTR);

    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0 ? 0 : -1;
}

static int
dial_address(const struct addrinfo *address, int64_t deadline_ms)
{
    cleanup_fd int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    int failure = 0;
    socklen_t size = sizeof failure;

    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0)
        return -1;
    if (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
        return -1;
    if (endpoint_await(fd, POLLOUT, deadline_ms) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) < 0)
        return -1;

    errno = failure;
    return failure == 0 ? take_fd(&fd) : -1;
}

int
endpoint_dial(const struct endpoint *endpoint, int64_t deadline_ms, struct error *error)
{
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *addresses;
    char port[sizeof "65535"];

    (void)snprintf(port, sizeof port, "%u", endpoint->port);
    int status = getaddrinfo(endpoint->host, port, &hints, &addresses);
    if (status != 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot find the gateway's host %s: %s",
                         endpoint->host, gai_strerror(status));

    int fd = -1;
    for (const struct addrinfo *next = addresses; fd < 0 && next != NULL; next = next->ai_next) {
        /* An address that swallows packets must leave time for those after it. */
        int64_t reserved = next->ai_next == NULL ? 0 : (deadline_ms - clock_steady_ms()) / 2;

        fd = dial_address(next, deadline_ms - reserved);
    }
    int failure = errno;
    freeaddrinfo(addresses);

    if (fd >= 0)
        return fd;
    if (failure == ECONNREFUSED)
        return error_set(error, ERROR_UNAVAILABLE,
                         "nothing is listening on %s; start the gateway with: openshell-gateway",
                         endpoint->authority);
    return error_set(error, ERROR_UNAVAILABLE, "cannot reach the gateway at %s: %s",
                     endpoint->authority, strerror(failure));
}
