#include "supervisor/network/inbound.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "base/text.h"
#include "supervisor/link.h"
#include "supervisor/loop.h"

#define MAX_ATTEMPTS 1024
#define PATIENCE_MS 10000

/* On loopback this is over at once, unless the server's backlog is full. */
struct attempt {
    TAILQ_ENTRY(attempt) entry;
    uint64_t stream;
    uint16_t port;
    bool tries_ipv6_next;
    struct watch socket;
    struct timer patience;
};

static TAILQ_HEAD(, attempt) attempts = TAILQ_HEAD_INITIALIZER(attempts);
static size_t n_attempts;

static void
attempt_free(struct attempt *attempt)
{
    TAILQ_REMOVE(&attempts, attempt, entry);
    n_attempts--;
    watch_close(&attempt->socket);
    timer_stop(&attempt->patience);
    free(attempt);
}

static void
give_up(struct attempt *attempt, int number)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "cannot connect to port %u in the sandbox: %s",
              attempt->port, strerror(number));
    link_refuse(attempt->stream, &error);
    attempt_free(attempt);
}

/* Returns 0 or an errno. */
static int
begin(struct attempt *attempt, const char *host)
{
    struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(attempt->port) };
    struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = v4.sin_port };
    bool is_v4 = inet_pton(AF_INET, host, &v4.sin_addr) == 1;

    if (!is_v4 && inet_pton(AF_INET6, host, &v6.sin6_addr) != 1)
        return EINVAL;

    /* This thread is outside the filter that judges a command's connections. */
    if (is_v4 ? ntohl(v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET
              : !IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr))
        return EACCES;

    watch_close(&attempt->socket);
    int fd = socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    attempt->socket.fd = fd;
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0)
        return errno;

    int result = is_v4 ? connect(fd, &v4, sizeof(v4)) : connect(fd, &v6, sizeof(v6));
    if (result < 0 && errno != EINPROGRESS)
        return errno;

    watch_set(&attempt->socket, EPOLLOUT);
    return 0;
}

static void
failed(struct attempt *attempt, int number)
{
    bool has_another = attempt->tries_ipv6_next && begin(attempt, "::1") == 0;

    attempt->tries_ipv6_next = false;
    if (!has_another)
        give_up(attempt, number);
}

static void
settled(struct watch *watch)
{
    struct attempt *attempt = CONTAINER_OF(watch, struct attempt, socket);
    Link__Dialled dialled = LINK__DIALLED__INIT;
    int number = 0;

    (void)getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){ sizeof(number) });
    if (number != 0) {
        failed(attempt, number);
        return;
    }

    watch_set(watch, 0);
    struct frame_fds fds = { { take_fd(&watch->fd) }, 1 };
    link_answer(attempt->stream, LINK__UP__BODY_DIALLED, &dialled, &fds);
    attempt_free(attempt);
}

static void
timed_out(struct timer *timer)
{
    give_up(CONTAINER_OF(timer, struct attempt, patience), ETIMEDOUT);
}

int
inbound_dial(uint64_t stream, const Link__Dial *dial, struct error *error)
{
    bool is_name = text_equal(dial->host, "localhost");

    if (dial->port == 0 || dial->port > UINT16_MAX)
        return error_invalid(error, "port", "must be from 1 to %d", UINT16_MAX);
    if (n_attempts >= MAX_ATTEMPTS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "%d connections are waiting for servers in the sandbox", MAX_ATTEMPTS);

    struct attempt *attempt = xmalloc(sizeof(*attempt));
    *attempt = (struct attempt){
        .stream = stream,
        .port = (uint16_t)dial->port,
        .tries_ipv6_next = is_name,
        .socket = { .fd = -1, .ready = settled },
        .patience = { .due = timed_out },
    };
    TAILQ_INSERT_TAIL(&attempts, attempt, entry);
    n_attempts++;
    timer_start(&attempt->patience, PATIENCE_MS);

    int number = begin(attempt, is_name ? "127.0.0.1" : dial->host);
    if (number != 0)
        failed(attempt, number);
    return 0;
}

void
inbound_cancel_all(void)
{
    struct attempt *attempt, *next;

    TAILQ_FOREACH_SAFE(attempt, &attempts, entry, next)
        attempt_free(attempt);
}
