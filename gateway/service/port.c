#include "gateway/service/port.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/tcp.h"
#include "base/text.h"
#include "certs/issue.h"
#include "gateway/access/tls.h"
#include "gateway/child.h"
#include "gateway/loop.h"
#include "gateway/peer.h"
#include "gateway/rpc/accept.h"
#include "gateway/service/exposure.h"
#include "gateway/service/visit.h"

/* Browsers and curl know by themselves that every name under localhost is this machine. */
#define LOCAL_DOMAIN "openshell.localhost"

/* From the gateway's own port, so that URLs outlast a restart. */
#define USUAL_OFFSET 10

#define MAX_MESSAGE (256 * KIB)

/* A program that has left this many sockets unread gets no more callers. */
#define MAX_UNSENT_FDS 1024

static struct {
    const struct gateway_config *config;
    bool is_secure;
    bool is_serving;
    uint16_t number;
    int fd;
    struct poller *poller; /* NULL until it is open */

    struct child *process;
    struct peer *peer; /* NULL while there is no process */

    /* The gateway's certificates as they were when the program got its own, and when it did. */
    char *certified_under;
    int64_t certified_ms;
} port;

static void
add_domains(struct strings *domains, const struct strings *hosts, struct arena *arena)
{
    for (size_t i = 0; i < hosts->count; i++) {
        const char *domain = text_after(hosts->items[i], "*.");

        if (domain != NULL && !strings_contain(domains, domain))
            strings_add(domains, arena, domain);
    }
}

/* The first is the one in URLs. Good until the caller returns to the loop. */
static struct strings
list_domains(struct arena *arena)
{
    struct strings domains = { 0 };

    add_domains(&domains, &port.config->server_sans, arena);
    add_domains(&domains, &tls_certs()->server_hosts, arena);
    if (!strings_contain(&domains, LOCAL_DOMAIN))
        strings_add(&domains, arena, LOCAL_DOMAIN);
    return domains;
}

const char *
service_port_url(const struct service_address *address, struct arena *arena)
{
    const char *host = service_address_format(address, list_domains(arena).items[0], arena);

    if (port.poller == NULL)
        return "";
    if (port.number != (port.is_secure ? 443 : 80))
        host = host_with_port(arena, host, port.number);
    return arena_printf(arena, "%s://%s/", port.is_secure ? "https" : "http", host);
}

/* The program gets a key that is good for services alone, unless the operator's is for them too. */
static int
choose_certificate(Ingress__Certificates *chosen, struct arena *arena, struct error *error)
{
    cleanup_credential struct credential issued = { 0 };
    const struct certs *certs = tls_certs();
    struct strings domains = list_domains(arena);
    struct certificate_profile profile = { CERTIFICATE_SERVER, "services",
                                           .lifetime_ms = tls_lifetime_ms() };

    for (size_t i = 0; i < domains.count; i++) {
        const char *wildcard = arena_printf(arena, "*.%s", domains.items[i]);

        if (port.config->tls_cert != NULL && strings_contain(&certs->server_hosts, wildcard)) {
            chosen->chain = certs->server_chain;
            chosen->key = certs->server_key;
            return 0;
        }
        strings_add(&profile.hosts, arena, wildcard);
    }

    if (issue_credential(&issued, &profile, tls_authority(), error) < 0)
        return -1;
    chosen->chain = credential_chain_pem(&issued, arena);
    chosen->key = credential_key_pem(&issued, arena);
    return 0;
}

static int
keep_certified(struct error *error)
{
    cleanup_arena struct arena arena = { .secret = true };
    Ingress__Certificates certificates = INGRESS__CERTIFICATES__INIT;
    Ingress__Down down = INGRESS__DOWN__INIT;
    const struct certs *certs = tls_certs();
    const char *stamp = arena_printf(&arena, "%s%s", certs->server_chain, certs->client_ca);

    if (port.certified_under != NULL && text_equal(stamp, port.certified_under) &&
        clock_wall_ms() - port.certified_ms < tls_lifetime_ms() / 2)
        return 0;

    certificates.client_ca = certs->client_ca;
    down.body_case = INGRESS__DOWN__BODY_CERTIFICATES;
    down.certificates = &certificates;
    if (choose_certificate(&certificates, &arena, error) < 0 ||
        peer_send(port.peer, &down, NULL, error) < 0)
        return -1;

    free(port.certified_under);
    port.certified_under = xstrdup(stamp);
    port.certified_ms = clock_wall_ms();
    return 0;
}

static void
program_lost(UNUSED void *context, const struct error *error)
{
    log_warn("nacre-ingress has ended, with its connections: %s", error->message);
    visits_end_all();
    peer_close(take_pointer(&port.peer));
    child_end(take_pointer(&port.process));
    free(take_pointer(&port.certified_under));
}

static void
program_spoke(UNUSED void *context, const void *message, UNUSED struct frame_fds *fds)
{
    cleanup_arena struct arena arena = { 0 };
    const Ingress__Up *up = message;
    struct strings domains = list_domains(&arena);
    struct error error;

    if (up->body_case != INGRESS__UP__BODY_ASK)
        visit_end(up->request);
    else if (visit_begin(port.peer, up, &domains, port.is_secure, &error) < 0)
        program_lost(NULL, &error);
}

static int
start_program(struct error *error)
{
    static const struct peer_type program = {
        .incoming = &ingress__up__descriptor,
        .max_size = MAX_MESSAGE,
        .received = program_spoke,
        .lost = program_lost,
    };
    int channel;

    port.process = child_start("nacre-ingress", &channel, 1, error);
    if (port.process == NULL)
        return -1;
    port.peer = peer_open(channel, &program, NULL);
    return 0;
}

static void
accept_caller(UNUSED void *context, UNUSED int events)
{
    cleanup_frame_fds struct frame_fds fds = { .fd = { accept_from_reserve(port.fd) } };
    Ingress__Down down = INGRESS__DOWN__INIT;
    struct error error;

    fds.count = fds.fd[0] >= 0;
    if (fds.count == 0 || (port.peer != NULL && peer_unsent_fds(port.peer) >= MAX_UNSENT_FDS))
        return;

    down.body_case = INGRESS__DOWN__BODY_CONNECTION;
    if ((port.peer == NULL && start_program(&error) < 0) ||
        (port.is_secure && keep_certified(&error) < 0) ||
        peer_send(port.peer, &down, &fds, &error) < 0)
        log_warn("cannot serve a caller of a service: %s", error.message);
}

static int
listen_anywhere(struct error *error)
{
    const struct gateway_config *config = port.config;

    if (config->port != 0 && config->port <= UINT16_MAX - USUAL_OFFSET) {
        port.number = config->port + USUAL_OFFSET;

        int fd = tcp_listen(config->bind_address, &port.number, error);
        if (fd >= 0)
            return fd;
        log_warn("%s; services get another port, until --service-port names one", error->message);
    }
    port.number = 0;
    return tcp_listen(config->bind_address, &port.number, error);
}

int
service_port_open(struct error *error)
{
    const struct gateway_config *config = port.config;

    if (port.poller != NULL)
        return 0;

    port.number = config->service_port;
    port.fd = port.number == 0 ? listen_anywhere(error)
                               : tcp_listen(config->bind_address, &port.number, error);
    if (port.fd < 0)
        return error_wrap(error, "--service-port");

    port.poller = poller_new(port.fd, accept_caller, NULL);
    poller_want(port.poller, port.is_serving ? POLLER_READ : 0);
    log_info("services are on port %u of %s, %s", port.number, config->bind_address,
             port.is_secure ? "for callers with a certificate" : "as plain HTTP");
    return 0;
}

static void
exposures_changed(UNUSED void *context)
{
    struct error error;

    visits_review();
    if (exposures_exist() && service_port_open(&error) < 0)
        log_error("%s", error.message);
}

int
service_port_configure(const struct gateway_config *config, struct error *error)
{
    port.config = config;
    port.is_secure = !config->loopback_service_http || !host_is_loopback(config->bind_address);

    visits_heed_revocations();
    if (exposures_load(exposures_changed, error) < 0)
        return -1;
    return config->service_port == 0 ? 0 : service_port_open(error);
}

void
service_port_serve(void)
{
    port.is_serving = true;
    exposures_sweep();
    exposures_changed(NULL);
    if (port.poller != NULL)
        poller_want(port.poller, POLLER_READ);
}
