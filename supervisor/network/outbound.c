#include "supervisor/network/outbound.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "supervisor/link.h"
#include "supervisor/loop.h"
#include "supervisor/network/call.h"
#include "supervisor/network/caller.h"
#include "supervisor/network/resolver.h"

#define MAX_DIALS 256
#define DIAL_TIMEOUT_MS 5000

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* A call whose socket is on its way to the proxy. That is nearly always over at once. */
struct dial {
    TAILQ_ENTRY(dial) entry;
    struct arena arena;
    struct call call;
    struct caller caller;
    const char *host; /* "" for the proxy itself */

    int fd;
    bool borrowed;             /* it is the caller's own socket */
    struct sockaddr_in source; /* as the proxy will see it */
    struct timer patience;
};

static void take_call(struct watch *);
static void take_connection(struct watch *);

static struct watch calls = { .fd = -1, .ready = take_call };
static struct listener proxy = { .watch.ready = take_connection };

static TAILQ_HEAD(, dial) dials = TAILQ_HEAD_INITIALIZER(dials);
static size_t n_dials;

/* IPv6 sockets reach it as a mapped address, which works even where loopback has no IPv6. */
static union socket_address
proxy_address(sa_family_t family)
{
    union socket_address address = { .v6 = { .sin6_family = family,
                                             .sin6_port = htons(OUTBOUND_PROXY_PORT) } };

    if (family == AF_INET) {
        address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    } else {
        address.v6.sin6_addr.s6_addr16[5] = UINT16_MAX;
        address.v6.sin6_addr.s6_addr32[3] = htonl(INADDR_LOOPBACK);
    }
    return address;
}

static bool
is_for_proxy(const struct call *call)
{
    const union socket_address mapped = proxy_address(AF_INET6);

    return call->port == OUTBOUND_PROXY_PORT &&
           IN6_ARE_ADDR_EQUAL(&call->address, &mapped.v6.sin6_addr);
}

static bool
leads_out(const struct call *call)
{
    uint32_t v4 = ntohl(call->address.s6_addr32[3]);

    if (call->family == AF_UNSPEC || call->port == 0)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&call->address))
        return is_for_proxy(call) || (v4 != INADDR_ANY && v4 >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET);
    return !IN6_IS_ADDR_LOOPBACK(&call->address) && !IN6_IS_ADDR_UNSPECIFIED(&call->address);
}

static const char *
host_of(const struct call *call, struct arena *arena)
{
    const struct in_addr v4 = { call->address.s6_addr32[3] };
    char text[INET6_ADDRSTRLEN];

    if (is_for_proxy(call))
        return "";
    if (!IN6_IS_ADDR_V4MAPPED(&call->address))
        return arena_strdup(arena, inet_ntop(AF_INET6, &call->address, text, sizeof(text)));

    const char *name = resolver_name_of(v4);
    return arena_strdup(arena, name != NULL ? name : inet_ntop(AF_INET, &v4, text, sizeof(text)));
}

static void
set_option(int fd, int level, int name, int value)
{
    (void)setsockopt(fd, level, name, &value, sizeof(value));
}

static void
dial_free(struct dial *dial)
{
    TAILQ_REMOVE(&dials, dial, entry);
    n_dials--;
    timer_stop(&dial->patience);
    close_fd(&dial->fd);
    arena_free(&dial->arena);
    free(dial);
}

static void
dial_finish(struct dial *dial, int error_number)
{
    /* Our copy goes first, so that the caller's close is the last. */
    close_fd(&dial->fd);
    call_finish(&dial->call, error_number);
    dial_free(dial);
}

static void
dial_timed_out(struct timer *timer)
{
    dial_finish(CONTAINER_OF(timer, struct dial, patience), ETIMEDOUT);
}

static struct dial *
dial_from(const struct sockaddr_in *source)
{
    struct dial *dial;

    TAILQ_FOREACH(dial, &dials, entry) {
        if (dial->source.sin_port == source->sin_port &&
            dial->source.sin_addr.s_addr == source->sin_addr.s_addr)
            return dial;
    }
    return NULL;
}

/* `dial` is NULL for an unknown caller. */
static void
hand_up(int fd, const struct dial *dial)
{
    Link__Outbound outbound = LINK__OUTBOUND__INIT;
    struct frame_fds fds = { { fd }, 1 };

    if (dial != NULL) {
        outbound.binary = dial->caller.binary;
        outbound.ancestors = dial->caller.ancestors.items;
        outbound.n_ancestors = dial->caller.ancestors.count;
        outbound.pid = (uint32_t)dial->caller.pid;
        outbound.host = dial->host;
        outbound.port = dial->host[0] == '\0' ? 0 : dial->call.port;
    }
    link_tell(LINK__UP__BODY_OUTBOUND, &outbound, &fds);
}

static void
take_connection(UNUSED struct watch *watch)
{
    struct sockaddr_in source = { 0 };
    socklen_t size = sizeof(source);
    cleanup_fd int fd = listener_accept(&proxy, (struct sockaddr *)&source, &size);

    if (fd < 0)
        return;

    struct dial *dial = dial_from(&source);
    if (dial == NULL) {
        if (link_has_room())
            hand_up(take_fd(&fd), NULL);
    } else if (!dial->borrowed && call_replace_socket(&dial->call, dial->fd) < 0) {
        dial_finish(dial, errno);
    } else {
        hand_up(take_fd(&fd), dial);
        dial_finish(dial, 0);
    }
}

/*
 * The caller's own socket keeps its options, its copies and its place in an epoll set. But the
 * caller controls O_NONBLOCK, and so could make connect hang us: Fast Open with no data is the one
 * way to connect that takes a flag of its own. Returns -1 with errno.
 */
static int
connect_borrowed(struct dial *dial)
{
    const union socket_address address = proxy_address(dial->call.family);

    dial->fd = call_borrow_socket(&dial->call, dial->caller.pid);
    if (dial->fd < 0)
        return -1;
    if (dial->call.family == AF_INET6)
        set_option(dial->fd, IPPROTO_IPV6, IPV6_V6ONLY, false);

    int flags = MSG_FASTOPEN | MSG_DONTWAIT | MSG_NOSIGNAL;
    ssize_t sent = sendto(dial->fd, "", 0, flags, &address.any, sizeof(address));
    if (sent == 0)
        errno = EISCONN;
    return sent < 0 && errno == EINPROGRESS ? 0 : -1;
}

/* The caller's options are lost. The one that matters is always right on loopback. */
static int
connect_substitute(struct dial *dial)
{
    const union socket_address address = proxy_address(dial->call.family);

    close_fd(&dial->fd);
    dial->fd = socket(dial->call.family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0)
        return -1;

    set_option(dial->fd, IPPROTO_TCP, TCP_NODELAY, true);
    return connect(dial->fd, &address.any, sizeof(address)) == 0 || errno == EINPROGRESS ? 0 : -1;
}

static int
dial_connect(struct dial *dial)
{
    union socket_address source = { .v6 = { 0 } };
    socklen_t size = sizeof(source);

    dial->borrowed = connect_borrowed(dial) == 0;
    if (!dial->borrowed && (errno == EISCONN || errno == EALREADY || connect_substitute(dial) < 0))
        return -1;
    if (getsockname(dial->fd, &source.any, &size) < 0)
        return -1;

    dial->source = source.v4;
    if (source.any.sa_family == AF_INET6)
        dial->source.sin_addr.s_addr = source.v6.sin6_addr.s6_addr32[3];
    return 0;
}

static void
dial_start(const struct call *call)
{
    struct dial *dial = xmalloc(sizeof(*dial));

    *dial = (struct dial){ .call = *call, .fd = -1, .patience.due = dial_timed_out };
    TAILQ_INSERT_TAIL(&dials, dial, entry);
    n_dials++;

    dial->host = host_of(call, &dial->arena);
    dial->caller = caller_identify(call->thread, &dial->arena);

    /* An exec in another thread, which would lend its program's name, ends the call first. */
    if (!call_is_waiting(call)) {
        dial_free(dial);
    } else if (dial_connect(dial) < 0) {
        dial_finish(dial, errno);
    } else {
        timer_start(&dial->patience, DIAL_TIMEOUT_MS);
        take_connection(&proxy.watch);
    }
}

static void
take_call(UNUSED struct watch *watch)
{
    struct call call;

    if (!call_receive(calls.fd, &call))
        return;

    if (!leads_out(&call) || !call_is_tcp(&call))
        call_continue(&call);
    else if (!link_has_room() || n_dials == MAX_DIALS)
        call_finish(&call, ENETUNREACH);
    else
        dial_start(&call);
}

void
outbound_wait_offline(int fd, int timeout_ms)
{
    struct pollfd awaited[] = { { calls.fd, POLLIN, 0 }, { fd, POLLIN, 0 } };
    struct call call;

    if (poll(awaited, COUNT(awaited), timeout_ms) > 0 && (awaited[0].revents & POLLIN) != 0 &&
        call_receive(calls.fd, &call))
        call_continue(&call);
}

int
outbound_open(int listener, struct error *error)
{
    const union socket_address address = proxy_address(AF_INET);

    calls.fd = listener;
    call_prepare_listener(calls.fd);
    watch_set(&calls, EPOLLIN);

    /* A pod's network outlives its container, and may hold the last run's closing connections. */
    int fd = proxy.watch.fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    if (fd < 0 || bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_errno(error, "cannot listen on the proxy's port, %d", OUTBOUND_PROXY_PORT);

    watch_set(&proxy.watch, EPOLLIN);
    return 0;
}
