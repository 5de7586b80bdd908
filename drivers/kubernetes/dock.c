#include "drivers/kubernetes/dock.h"

#include <netdb.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/log.h"
#include "base/number.h"
#include "base/tcp.h"
#include "base/text.h"
#include "certs/certs.h"
#include "certs/link.h"

#define EXPIRY_CHECK_MS 1000
#define CROWDED_PAUSE_MS 20
#define MAX_PORT_FILE 16

struct arrival {
    struct dock *dock;
    pthread_t thread;
    int fd;
    char address[INET6_ADDRSTRLEN];
    bool is_taken; /* only the dock's thread uses this */
    atomic_bool is_done;
};

struct dock {
    struct kubernetes *kubernetes;
    SSL_CTX *context;
    int listener;
    pthread_t thread;
    atomic_bool is_closing;
    struct arrival arrivals[DOCK_MAX_ARRIVALS];
};

static int
welcome(struct dock *dock, int *fd, struct error *error)
{
    const struct driver_settings *settings = dock->kubernetes->driver.settings;
    cleanup_tls SSL *tls =
        tls_accept(dock->context, *fd, clock_steady_ms() + DOCK_HANDSHAKE_MS, error);
    cleanup_arena struct arena arena = { 0 };
    struct certs_identity sandbox;

    if (tls == NULL)
        return -1;
    take_fd(fd);

    if (certs_identify(certificate_pem(SSL_get0_peer_certificate(tls), &arena), &sandbox, error) <
        0)
        return -1;
    if (!driver_is_id(sandbox.name))
        return error_set(error, ERROR_UNAUTHENTICATED, "its certificate is no sandbox's");

    const char *elsewhere =
        settings->route != NULL ? settings->route(settings->context, sandbox.name, &arena) : NULL;
    if (tls_send_line(tls, elsewhere != NULL ? elsewhere : "",
                      clock_steady_ms() + DOCK_HANDSHAKE_MS, error) < 0)
        return -1;

    if (elsewhere == NULL &&
        !berths_park(&dock->kubernetes->berths, sandbox.name, take_pointer(&tls)))
        settings->changed(settings->context, sandbox.name);
    return 0;
}

static void *
arrival_main(void *context)
{
    struct arrival *arrival = context;
    struct error error;

    if (welcome(arrival->dock, &arrival->fd, &error) < 0)
        log_debug("link port: %s: %s", arrival->address, error.message);
    close_fd(&arrival->fd);
    arrival->is_done = true;
    return NULL;
}

static void
finish(struct arrival *arrival)
{
    if (arrival->is_taken)
        pthread_join(arrival->thread, NULL);
    arrival->is_taken = false;
}

static struct arrival *
find_room(struct dock *dock)
{
    struct arrival *room = NULL;

    for (struct arrival *each = dock->arrivals; each < dock->arrivals + DOCK_MAX_ARRIVALS; each++) {
        if (each->is_done)
            finish(each);
        if (!each->is_taken)
            room = each;
    }
    return room;
}

static size_t
count_from(const struct dock *dock, const char *address)
{
    size_t count = 0;

    for (size_t i = 0; i < DOCK_MAX_ARRIVALS; i++)
        count += dock->arrivals[i].is_taken && text_equal(dock->arrivals[i].address, address);
    return count;
}

/* Returns false if there is no room, or no descriptor, for the connection that waits. */
static bool
admit_next(struct dock *dock)
{
    struct arrival *arrival = find_room(dock);
    struct sockaddr_storage peer;
    socklen_t size = sizeof(peer);

    if (arrival == NULL)
        return false;

    /* The gateway's own accept4 would keep from links the descriptors that it reserves for them. */
    int fd = (int)syscall(SYS_accept4, dock->listener, &peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED;

    *arrival = (struct arrival){ .dock = dock, .fd = fd };
    (void)getnameinfo((struct sockaddr *)&peer, size, arrival->address, sizeof(arrival->address),
                      NULL, 0, NI_NUMERICHOST);
    arrival->is_taken = count_from(dock, arrival->address) < DOCK_MAX_PER_ADDRESS &&
                        pthread_create(&arrival->thread, NULL, arrival_main, arrival) == 0;
    if (!arrival->is_taken)
        close(fd);
    return true;
}

static void *
dock_main(void *context)
{
    struct dock *dock = context;
    struct pollfd wait = { .fd = dock->listener, .events = POLLIN };
    int64_t checked_ms = 0;

    while (!dock->is_closing) {
        if (poll(&wait, 1, EXPIRY_CHECK_MS) > 0 && !admit_next(dock))
            (void)poll(NULL, 0, CROWDED_PAUSE_MS);

        if (clock_steady_ms() - checked_ms >= EXPIRY_CHECK_MS) {
            checked_ms = clock_steady_ms();
            berths_expire(&dock->kubernetes->berths, checked_ms - BERTH_UNCLAIMED_MS);
        }
    }

    for (size_t i = 0; i < DOCK_MAX_ARRIVALS; i++)
        finish(&dock->arrivals[i]);
    return NULL;
}

/* Connecting a datagram socket sends nothing, and picks the address to send from. */
static const char *
address_towards(const struct kubeconfig *cluster, struct arena *arena)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
    char *address = arena_alloc(arena, NI_MAXHOST, 1);
    struct sockaddr_storage own;
    socklen_t size = sizeof(own);
    struct addrinfo *server;

    if (getaddrinfo(cluster->host, cluster->port, &hints, &server) != 0)
        return NULL;

    cleanup_fd int fd = socket(server->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool found = fd >= 0 && connect(fd, server->ai_addr, server->ai_addrlen) == 0 &&
                 getsockname(fd, (struct sockaddr *)&own, &size) == 0 &&
                 getnameinfo((struct sockaddr *)&own, size, address, NI_MAXHOST, NULL, 0,
                             NI_NUMERICHOST) == 0;
    freeaddrinfo(server);
    return found && !host_is_loopback(address) ? address : NULL;
}

static const char *
choose_host(struct kubernetes *kubernetes, struct error *error)
{
    const char *given = kubernetes->driver.settings->kubernetes->link_host;
    const char *host = given != NULL
                           ? host_canonical(&kubernetes->arena, given, error)
                           : address_towards(&kubernetes->login.config, &kubernetes->arena);

    if (host == NULL && given != NULL)
        error_wrap(error, "--link-host");
    else if (host == NULL)
        error_set(error, ERROR_FAILED_PRECONDITION,
                  "the way to %s does not tell at which address pods can reach this gateway; give "
                  "it with --link-host",
                  kubernetes->login.config.server);
    return host;
}

static int
listen_everywhere(uint16_t *port, const char *host, struct error *error)
{
    int fd = tcp_listen(strchr(host, ':') != NULL ? "::" : "0.0.0.0", port, error);

    return fd < 0 ? error_wrap(error, "--link-port") : fd;
}

/* Pods go on dialling the port that they were made with. */
static int
listen_as_before(uint16_t *port, const char *host, const char *folder, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *path = arena_printf(&arena, "%s/link-port", folder);
    const char *text = file_read_text(AT_FDCWD, path, MAX_PORT_FILE, &arena, error);
    uint64_t last;

    if (text != NULL && number_parse(text, 1, UINT16_MAX, &last, error) == 0)
        *port = (uint16_t)last;

    cleanup_fd int fd = listen_everywhere(port, host, error);
    text = arena_printf(&arena, "%u", *port);
    return fd < 0 || file_replace(path, text, strlen(text), 0600, error) < 0 ? -1 : take_fd(&fd);
}

static SSL_CTX *
make_context(struct kubernetes *kubernetes, struct error *error)
{
    cleanup_arena struct arena arena = { .secret = true };
    const char *folder = arena_printf(&arena, "%s/tls", kubernetes->driver.settings->state_folder);
    struct link_identity own;

    if (link_authority(&kubernetes->link_authority, folder, error) < 0 ||
        link_issue(&own, &arena, &kubernetes->link_authority, NULL, error) < 0)
        return NULL;
    return tls_context(own.authority, own.certificate, own.key, error);
}

static void
dock_free(struct dock **dock)
{
    if (*dock != NULL) {
        close_fd(&(*dock)->listener);
        SSL_CTX_free((*dock)->context);
    }
    free(take_pointer(dock));
}

int
dock_open(struct kubernetes *kubernetes, struct error *error)
{
    const struct driver_settings *settings = kubernetes->driver.settings;
    CLEANUP(dock_free) struct dock *dock = xcalloc(1, sizeof(*dock));
    const char *host = choose_host(kubernetes, error);
    uint16_t port = settings->kubernetes->link_port;

    dock->kubernetes = kubernetes;
    dock->listener = -1;
    if (host == NULL || settings->is_only_probed)
        return host == NULL ? -1 : 0;

    dock->listener = port != 0 ? listen_everywhere(&port, host, error)
                               : listen_as_before(&port, host, settings->folder, error);
    if (dock->listener < 0 || (dock->context = make_context(kubernetes, error)) == NULL)
        return -1;
    kubernetes->driver.link_address = host_with_port(&kubernetes->arena, host, port);

    errno = pthread_create(&dock->thread, NULL, dock_main, dock);
    if (errno != 0)
        return error_errno(error, "cannot serve the link port");
    kubernetes->dock = take_pointer(&dock);
    return 0;
}

void
dock_close(struct kubernetes *kubernetes)
{
    CLEANUP(dock_free) struct dock *dock = take_pointer(&kubernetes->dock);

    if (dock == NULL)
        return;

    dock->is_closing = true;
    shutdown(dock->listener, SHUT_RDWR);
    pthread_join(dock->thread, NULL);
    berths_expire(&kubernetes->berths, INT64_MAX);
}
