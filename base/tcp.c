#include "base/tcp.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include "base/host.h"

/* Returns -1 with errno. */
static int
open_listener(const struct addrinfo *address, uint16_t *port)
{
    cleanup_fd int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in6 bound = { 0 };
    const int on = 1;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &bound, &(socklen_t){ sizeof bound }) < 0)
        return -1;

    /* Both families have the port in the same place. */
    *port = ntohs(bound.sin6_port);
    return take_fd(&fd);
}

int
tcp_listen(const char *address, uint16_t *port, struct error *error)
{
    const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
    cleanup_arena struct arena arena = { 0 };
    const char *name = host_with_port(&arena, address, *port);
    struct addrinfo *found;

    if (getaddrinfo(address, arena_printf(&arena, "%u", *port), &hints, &found) != 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "cannot listen on %s", name);

    int fd = open_listener(found, port);
    if (fd < 0)
        error_errno(error, "cannot listen on %s", name);
    freeaddrinfo(found);
    return fd;
}
