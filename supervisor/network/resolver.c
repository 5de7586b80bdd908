#include "supervisor/network/resolver.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "supervisor/link.h"
#include "supervisor/loop.h"
#include "supervisor/network/dns.h"
#include "supervisor/network/names.h"

#define DNS_PORT 53

/* Past this the oldest is dropped, and its client asks again. */
#define MAX_WAITING 256

struct query {
    uint64_t id;
    struct sockaddr_in client;
    struct dns_question question;
};

static void take_query(struct watch *);

static struct watch server = { .ready = take_query };
static struct names names;
static struct query *waiting[MAX_WAITING];
static uint64_t last_id;

static void
reply(const struct query *query, enum dns_status status, const struct in_addr *address)
{
    uint8_t answer[DNS_MAX_MESSAGE];
    size_t size = dns_answer(&query->question, status, address, answer);

    sendto(server.fd, answer, size, 0, &query->client, sizeof(query->client));
}

/* Takes the query if the gateway can be asked. */
static void
ask_gateway(struct query **query)
{
    Link__Lookup lookup = LINK__LOOKUP__INIT;

    if (!link_has_room()) {
        reply(*query, DNS_SERVER_FAILURE, NULL);
        return;
    }

    lookup.id = (*query)->id = ++last_id;
    lookup.name = (*query)->question.name;
    link_tell(LINK__UP__BODY_LOOKUP, &lookup, NULL);

    free(waiting[lookup.id % MAX_WAITING]);
    waiting[lookup.id % MAX_WAITING] = take_pointer(query);
}

static void
take_query(UNUSED struct watch *watch)
{
    cleanup_free struct query *query = xcalloc(1, sizeof(*query));
    socklen_t client_size = sizeof(query->client);
    uint8_t message[DNS_MAX_MESSAGE];

    ssize_t size = recvfrom(server.fd, message, sizeof(message), 0, &query->client, &client_size);
    if (size < 0 || !dns_parse((struct slice){ message, (size_t)size }, &query->question))
        return;

    /* AAAA is asked along with A, which alone gets an address and so alone is judged and logged. */
    if (text_empty(query->question.name))
        reply(query, DNS_FORMAT_ERROR, NULL);
    else if (query->question.type == DNS_TYPE_AAAA)
        reply(query, DNS_NO_ERROR, NULL);
    else
        ask_gateway(&query);
}

void
resolver_hear(const Link__LookupAnswer *answer)
{
    struct query **place = &waiting[answer->id % MAX_WAITING];

    if (*place == NULL || (*place)->id != answer->id)
        return;

    cleanup_free struct query *query = take_pointer(place);
    if (answer->allowed && query->question.type == DNS_TYPE_A) {
        struct in_addr address = names_address(&names, query->question.name);

        reply(query, DNS_NO_ERROR, &address);
    } else {
        reply(query, answer->allowed ? DNS_NO_ERROR : DNS_NO_SUCH_NAME, NULL);
    }
}

const char *
resolver_name_of(struct in_addr address)
{
    return names_find(&names, address);
}

/* An engine copies the host's name servers and search domains, none of which can be reached. */
static void
point_clients_here(void)
{
    cleanup_fd int fd =
        open("/etc/resolv.conf", O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0)
        dprintf(fd, "nameserver 127.0.0.1\n");
}

void
resolver_open(void)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(DNS_PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };

    point_clients_here();
    server.fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server.fd >= 0 && bind(server.fd, &address, sizeof(address)) == 0) {
        watch_set(&server, EPOLLIN);
        return;
    }

    log_warn("names will not resolve: cannot listen on port %d, which takes "
             "net.ipv4.ip_unprivileged_port_start=0 or CAP_NET_BIND_SERVICE: %s",
             DNS_PORT, strerror(errno));
    watch_close(&server);
}
