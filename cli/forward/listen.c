#include <netdb.h>
#include <netinet/tcp.h>

#include "base/host.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/forward/forward.h"
#include "cli/output.h"

static int
parse(struct context *context, const char *text, struct forward *forward, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const char *host =
        colon == NULL ? "localhost" : arena_copy(&context->arena, text, (size_t)(colon - text));
    uint64_t port;

    forward->address =
        text_equal(host, "localhost") ? "127.0.0.1" : host_address(&context->arena, host);
    if (forward->address == NULL ||
        number_parse(colon == NULL ? text : colon + 1, 0, UINT16_MAX, &port, error) < 0)
        return context_misuse(context, error,
                              "\"%s\" is not [ADDRESS:]PORT, such as 8080 or 0.0.0.0:8080", text);

    forward->port = (uint16_t)port;
    if (forward->target.port == 0 && port == 0)
        return context_misuse(context, error, "the port must not be 0");
    return 0;
}

/* Accepted sockets inherit TCP_NODELAY. Returns -1 with errno. */
static int
open_listener(struct forward *forward, const struct addrinfo *address)
{
    struct sockaddr_in6 bound = { 0 };
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const int on = 1;

    forward->listener = fd;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &bound, &(socklen_t){ sizeof bound }) < 0)
        return -1;

    /* Both families have the port in the same place. */
    forward->port = ntohs(bound.sin6_port);
    return 0;
}

int
forward_listen(struct context *context, const char *local, struct forward *forward,
               struct error *error)
{
    const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
    struct addrinfo *address;

    if (parse(context, local, forward, error) < 0)
        return -1;
    if (forward->target.host == NULL)
        forward->target.host = "localhost";
    if (forward->target.port == 0)
        forward->target.port = forward->port;

    const char *name = host_with_port(&context->arena, forward->address, forward->port);
    const char *port = arena_printf(&context->arena, "%u", forward->port);
    if (getaddrinfo(forward->address, port, &hints, &address) != 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "cannot listen on %s", name);

    int number = open_listener(forward, address) < 0 ? errno : 0;
    freeaddrinfo(address);
    if (number == EADDRINUSE)
        return error_set(error, ERROR_ALREADY_EXISTS,
                         "%s is already in use\nSee whether a forward has it: %s forward list",
                         name, output_program());

    errno = number;
    return number == 0 ? 0 : error_errno(error, "cannot listen on %s", name);
}

void
forward_close(struct forward *forward)
{
    close_fd(&forward->listener);
}
