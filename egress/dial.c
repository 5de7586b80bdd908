#include "egress/dial.h"

#include <netinet/tcp.h>
#include <string.h>

#include "egress/rules/judge.h"
#include "egress/rules/settings.h"

/* A host whose IPv6 is a black hole must not take long to be tried over IPv4. */
#define EARLY_ATTEMPT_MS 3000
#define LAST_ATTEMPT_MS 30000
#define KEEPALIVE_SECONDS 60

static int
judge_address(const struct dial *dial, const struct address *address, struct ruling *ruling)
{
    if (dial->trusted)
        return 0;

    struct policy_decision decision =
        policy_decide_address(settings.policy, &dial->connection, address);
    if (decision.verdict != POLICY_DENY)
        return 0;

    ruling->address = *address;
    return ruling_from_policy(ruling, &decision);
}

/* A proxy may resolve the name itself only if the policy takes it at any ordinary address. */
static bool
name_is_enough(const struct dial *dial)
{
    static const char *const samples[] = { "10.255.255.254", "fd5f:ffff::1" };
    struct address address;
    struct ruling ignored;

    if (dial->proxy == NULL || address_parse(dial->connection.host, &address))
        return false;

    for (size_t i = 0; i < COUNT(samples); i++) {
        if (!address_parse(samples[i], &address) || judge_address(dial, &address, &ignored) < 0)
            return false;
    }
    return true;
}

/* Moves to the next address that may be dialled, starting with the present one. */
static bool
find_allowed(struct dial *dial)
{
    struct ruling later;

    for (; dial->server_index < dial->server->count; dial->server_index++) {
        struct ruling *ruling = ruling_refuses(&dial->failure) ? &later : &dial->failure;

        if (judge_address(dial, &dial->server->addresses[dial->server_index], ruling) == 0)
            return true;
    }
    return dial->server->count == 0 && dial->server_index == 0 && name_is_enough(dial);
}

static void
fail(struct dial *dial)
{
    stream_close(&dial->stream);
    dial->stage = DIAL_FAILED;
}

static bool
resolve(struct dial *dial)
{
    const char *host = dial->connection.host;

    if (dial->server == NULL) {
        dial->proxy = proxy_for(host, dial->connection.port, dial->plain);
        dial->server = lookup_start(dial->task, host);
        if (dial->proxy != NULL && dial->proxy->problem == NULL)
            dial->hop = lookup_start(dial->task, dial->proxy->host);
    }
    if (!dial->server->done || (dial->hop != NULL && !dial->hop->done))
        return false;

    if (dial->server->count == 0)
        ruling_set(&dial->failure, RULING_SERVER_FAILED, "cannot resolve %s: %s", host,
                   dial->server->failure);

    if (!find_allowed(dial)) {
        fail(dial);
    } else if (dial->proxy != NULL && (dial->hop == NULL || dial->hop->count == 0)) {
        ruling_set(&dial->failure, RULING_SERVER_FAILED, "%s",
                   dial->hop ? "cannot resolve the gateway's proxy" : dial->proxy->problem);
        fail(dial);
    } else {
        dial->stage = DIAL_JUDGED;
    }
    return true;
}

static int
start_connecting(const struct address *address, uint16_t port)
{
    struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
    struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = htons(port) };

    memcpy(&six.sin6_addr, address->bytes, sizeof(six.sin6_addr));
    memcpy(&four.sin_addr, address->bytes + 12, sizeof(four.sin_addr));

    bool is_four = IN6_IS_ADDR_V4MAPPED(&six.sin6_addr);
    cleanup_fd int fd =
        socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;

    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_SECONDS }, sizeof(int));

    int result = is_four ? connect(fd, (struct sockaddr *)&four, sizeof(four))
                         : connect(fd, (struct sockaddr *)&six, sizeof(six));
    return result == 0 || errno == EINPROGRESS ? take_fd(&fd) : -1;
}

static void
could_not_connect(struct dial *dial, int number)
{
    enum ruling_kind kind = number == ETIMEDOUT ? RULING_SERVER_LATE : RULING_SERVER_FAILED;

    stream_close(&dial->stream);
    dial->stage = DIAL_JUDGED;
    if (dial->proxy == NULL) {
        ruling_set(&dial->failure, kind, "cannot connect to %s port %u: %s", dial->connection.host,
                   dial->connection.port, strerror(number));
        dial->server_index++;
    } else {
        ruling_set(&dial->failure, kind, "cannot connect to the gateway's proxy: %s",
                   strerror(number));
        if (++dial->hop_index == dial->hop->count)
            fail(dial);
    }
}

static void
attempt(struct dial *dial)
{
    if (!find_allowed(dial)) {
        fail(dial);
        return;
    }

    const struct lookup *lookup = dial->proxy != NULL ? dial->hop : dial->server;
    size_t index = dial->proxy != NULL ? dial->hop_index : dial->server_index;
    int fd = start_connecting(&lookup->addresses[index],
                              dial->proxy != NULL ? dial->proxy->port : dial->connection.port);
    if (fd < 0) {
        could_not_connect(dial, errno);
        return;
    }

    stream_open(&dial->stream, dial->task, fd);
    dial->stream.watch->writable = false;
    dial->deadline_ms =
        loop_now() + (index + 1 < lookup->count ? EARLY_ATTEMPT_MS : LAST_ATTEMPT_MS);
    dial->stage = DIAL_CONNECTING;
}

static void
ask_proxy(struct dial *dial)
{
    cleanup_arena struct arena arena = { 0 };
    struct head head = { .method = "CONNECT", .length = LENGTH_UNKNOWN };
    const char *host = dial->connection.host;
    char address[ADDRESS_TEXT_SIZE];

    if (dial->server_index < dial->server->count) {
        address_format(&dial->server->addresses[dial->server_index], address);
        host = address;
    }

    head.target = head.authority = authority_format(&arena, host, dial->connection.port, 0);
    if (dial->proxy->authorization != NULL)
        fields_add(&head.fields, &arena, "Proxy-Authorization", dial->proxy->authorization);
    http1_write_head(&dial->stream.output, &head);

    dial->reader = (struct http1_reader){ 0 };
    dial->deadline_ms = loop_now() + LAST_ATTEMPT_MS;
    dial->stage = DIAL_ASKING_PROXY;
}

static bool
await_connection(struct dial *dial)
{
    socklen_t size = sizeof(int);
    int number = ETIMEDOUT;

    if (dial->stream.watch->writable)
        (void)getsockopt(dial->stream.watch->fd, SOL_SOCKET, SO_ERROR, &number, &size);
    else if (!task_due(dial->task, dial->deadline_ms))
        return false;

    /* Proxies seldom allow a CONNECT to port 80. */
    dial->proxy_takes_requests = dial->plain && name_is_enough(dial);
    if (number != 0)
        could_not_connect(dial, number);
    else if (dial->proxy != NULL && !dial->proxy_takes_requests)
        ask_proxy(dial);
    else
        dial->stage = DIAL_CONNECTED;
    return true;
}

static bool
await_proxy(struct dial *dial)
{
    cleanup_arena struct arena arena = { 0 };
    struct stream *stream = &dial->stream;
    struct head head = { 0 };
    struct error error;

    stream_flush(stream);
    stream_fill(stream);

    int result =
        http1_read_head(&dial->reader, HTTP1_RESPONSE, &stream->input, &arena, &head, &error);
    if (result == 0 && !stream->ended && !task_due(dial->task, dial->deadline_ms))
        return false;
    if (head.status / 100 == 2) {
        dial->stage = DIAL_CONNECTED;
        return true;
    }

    ruling_set(&dial->failure, RULING_SERVER_FAILED,
               "the gateway's proxy did not connect to %s port %u: %s", dial->connection.host,
               dial->connection.port,
               result > 0 ? arena_printf(&arena, "it answered %u", head.status) : "no answer");
    stream_close(stream);
    dial->server_index++;
    dial->stage = DIAL_JUDGED;
    return true;
}

bool
dial_step(struct dial *dial)
{
    switch (dial->stage) {
    case DIAL_RESOLVING:
        return resolve(dial);
    case DIAL_JUDGED:
        if (!dial->held)
            attempt(dial);
        return !dial->held;
    case DIAL_CONNECTING:
        return await_connection(dial);
    case DIAL_ASKING_PROXY:
        return await_proxy(dial);
    default:
        return false;
    }
}

void
dial_review(struct dial *dial)
{
    if (dial->stage < DIAL_CONNECTING || dial->stage == DIAL_FAILED)
        return;

    bool has_address = dial->server_index < dial->server->count;
    if (has_address &&
        judge_address(dial, &dial->server->addresses[dial->server_index], &dial->failure) < 0) {
        fail(dial);
    } else if ((!has_address || dial->proxy_takes_requests) && !name_is_enough(dial)) {
        ruling_set(&dial->failure, RULING_DENIED, "the policy no longer allows %s at any address",
                   dial->connection.host);
        fail(dial);
    }
}

void
dial_close(struct dial *dial)
{
    stream_close(&dial->stream);
    lookup_free(take_pointer(&dial->server));
    lookup_free(take_pointer(&dial->hop));
}
