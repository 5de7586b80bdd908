#include "gateway/access/tls.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "certs/issue.h"
#include "config/registry.h"
#include "gateway/loop.h"
#include "gateway/rpc/relay.h"
#include "gateway/rpc/server.h"
#include "gateway/store/store.h"

/* Files are looked at, not watched: tools swap links and folders on the way to them. */
#define FILE_INTERVAL_MS 1000

/* Timers stand still while the machine sleeps, and the certificates' clock does not. */
#define CLOCK_INTERVAL_MS (3600 * 1000)

#define RETRY_MS (60 * 1000)

struct generation {
    struct arena arena;
    struct certs certs;
    struct credential authority;
    struct credential relay; /* empty unless there may be other gateways */
};

static struct {
    const struct gateway_config *config;
    int port;
    struct generation *current;
    struct timer *timer;

    /* The worker's own, while it runs. */
    char *stamp;
    int64_t renewal_ms;
    struct generation *next;
} tls;

static void
generation_free(struct generation *generation)
{
    credential_free(&generation->authority);
    credential_free(&generation->relay);
    arena_free(&generation->arena);
    free(generation);
}

static int
issue_for_relay(struct generation *generation, struct error *error)
{
    const struct certificate_profile profile = {
        CERTIFICATE_CLIENT,
        "gateway",
        CERTS_ROLE_GATEWAY,
        .lifetime_ms = tls_lifetime_ms(),
    };

    if (!store_url_is_shared(tls.config->db_url))
        return 0;
    return issue_credential(&generation->relay, &profile, &generation->authority, error);
}

/* Gateways are set up alike, so what this one is certified as, the others are too. */
static void
adopt_for_relay(struct generation *generation)
{
    cleanup_arena struct arena arena = { .secret = true };
    const struct strings *hosts = &generation->certs.server_hosts;
    char *host = arena_strdup(
        &arena, tls.config->tls_cert != NULL && hosts->count > 0 ? hosts->items[0] : "localhost");

    if (host[0] == '*')
        host[0] = 'x';
    relay_set_certificates(credential_chain_pem(&generation->relay, &arena),
                           credential_key_pem(&generation->relay, &arena),
                           generation->certs.server_root, host);
}

static struct generation *
generation_load(struct error *error)
{
    const struct gateway_config *config = tls.config;
    struct generation *loaded = xcalloc(1, sizeof(*loaded));
    struct certs *certs = &loaded->certs;
    struct certs_request request = {
        .state_folder = config->state_folder,
        .bind_address = config->bind_address,
        .server_sans = config->server_sans,
        .lifetime_ms = (int64_t)config->certificate_lifetime_ms,
        .tls_cert = config->tls_cert,
        .tls_key = config->tls_key,
        .tls_client_ca = config->tls_client_ca,
    };

    if (certs_prepare(certs, &loaded->arena, &request, error) == 0 &&
        credential_parse(&loaded->authority, certs->authority, certs->authority_key, error) == 0 &&
        issue_for_relay(loaded, error) == 0)
        return loaded;

    generation_free(loaded);
    return NULL;
}

/* Text that changes whenever one of the operator's files does. */
static char *
stamp_files(void)
{
    const char *paths[] = { tls.config->tls_cert, tls.config->tls_key, tls.config->tls_client_ca };
    cleanup_buffer struct buffer stamp = { 0 };

    for (size_t i = 0; i < COUNT(paths); i++) {
        struct stat status;

        if (paths[i] != NULL && stat(paths[i], &status) == 0)
            buffer_printf(&stamp, "%zu:%ju:%jd:%jd.%ld ", i, (uintmax_t)status.st_ino,
                          (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec,
                          status.st_ctim.tv_nsec);
    }
    return xstrdup(buffer_text(&stamp));
}

static void
adopt(struct generation *generation)
{
    const struct certs *certs = &generation->certs;

    if (tls.current != NULL)
        generation_free(tls.current);
    tls.current = generation;
    rpc_server_set_certificates(certs->server_chain, certs->server_key, certs->client_ca);
    if (generation->relay.key != NULL)
        adopt_for_relay(generation);
}

int
tls_open(const struct gateway_config *config, struct error *error)
{
    struct generation *first;

    tls.config = config;
    tls.stamp = stamp_files();
    if (file_make_folders(AT_FDCWD, config->state_folder, 0700, error) < 0 ||
        (first = generation_load(error)) == NULL)
        return -1;

    tls.renewal_ms = first->certs.renewal_ms;
    adopt(first);
    return 0;
}

static int
register_locally(const struct certs *certs, struct error *error)
{
    cleanup_free char *endpoint = xasprintf("https://%s:%d", certs->local_host, tls.port);
    struct registration registration = {
        .name = tls.config->name,
        .endpoint = endpoint,
        .auth_mode = "mtls",
        .port = (uint16_t)tls.port,
        .ca = certs->server_root,
        .certificate = certs->local_certificate,
        .key = certs->local_key,
    };

    return registry_write(&registration, error);
}

/* On a worker. */
static void
refresh(UNUSED void *context)
{
    cleanup_free char *before = tls.stamp;
    int64_t now = clock_wall_ms();
    struct error error;

    tls.stamp = stamp_files();
    if (text_equal(tls.stamp, before) && now <= tls.renewal_ms)
        return;

    tls.next = generation_load(&error);
    if (tls.next == NULL)
        log_warn("keeping the certificates that are in use: %s", error.message);
    else if (tls.next->certs.local_host != NULL && register_locally(&tls.next->certs, &error) < 0)
        log_warn("cannot give this user's clients the new certificate: %s", error.message);

    /* Nothing outlasts the CA, so near its end a renewal leaves the next one overdue. */
    if (tls.next != NULL)
        tls.renewal_ms = tls.next->certs.renewal_ms;
    if (tls.renewal_ms < now)
        tls.renewal_ms = now + RETRY_MS;
}

static void
refreshed(UNUSED void *context)
{
    bool has_files = tls.config->tls_cert != NULL || tls.config->tls_client_ca != NULL;
    int64_t interval = has_files ? FILE_INTERVAL_MS : CLOCK_INTERVAL_MS;
    int64_t until_renewal = MAX(tls.renewal_ms - clock_wall_ms(), 0) + 1;

    if (tls.next != NULL) {
        adopt(take_pointer(&tls.next));
        log_info("new connections get the new certificates");
    }
    timer_start(tls.timer, (uint64_t)MIN(interval, until_renewal));
}

static void
start_refresh(UNUSED void *context)
{
    loop_work(refresh, refreshed, NULL);
}

const char *
tls_publish(int port)
{
    static struct arena arena;
    const char *name = tls.config->name;
    struct error error;

    tls.port = port;
    tls.timer = timer_new(start_refresh, NULL);
    refreshed(NULL);

    if (tls_certs()->local_host == NULL)
        return "connect with `openshell gateway add` and a name in the server's certificate";
    if (register_locally(tls_certs(), &error) < 0 || registry_select_if_none(name, &error) < 0)
        return arena_printf(&arena, "not registered for this user's clients: %s", error.message);

    const char *active = registry_active(&arena, &error);
    if (active != NULL && text_equal(active, name))
        return "try `openshell sandbox create`, or openshell.Sandbox in Python";
    return arena_printf(&arena, "another gateway is active: run `openshell gateway select %s`",
                        name);
}

const struct certs *
tls_certs(void)
{
    return &tls.current->certs;
}

const struct credential *
tls_authority(void)
{
    return &tls.current->authority;
}

int64_t
tls_lifetime_ms(void)
{
    return (int64_t)tls.config->certificate_lifetime_ms;
}

/* A generated certificate has the operator's names first, then the bound address, then the host's.
 */
static const char *
likeliest_host(void)
{
    const struct strings *hosts = &tls_certs()->server_hosts;
    const char *bound = tls.config->bind_address;

    for (size_t i = 0; !host_is_loopback(bound) && i < hosts->count; i++) {
        if (hosts->items[i][0] != '*' && !host_is_loopback(hosts->items[i]))
            return hosts->items[i];
    }
    return host_is_any(bound) || !strings_contain(hosts, bound) ? "localhost" : bound;
}

static bool
is_certified(const char *host, struct arena *arena)
{
    const struct strings *hosts = &tls_certs()->server_hosts;
    const char *dot = strchr(host, '.');

    return strings_contain(hosts, host) ||
           (dot != NULL && strings_contain(hosts, arena_printf(arena, "*%s", dot)));
}

const char *
tls_endpoint(const char *host, int port, const char **warning, struct arena *arena)
{
    const struct strings *hosts = &tls_certs()->server_hosts;
    bool chosen = host != NULL;

    host = chosen ? host : likeliest_host();
    *warning = "";
    if (!is_certified(host, arena))
        *warning = arena_printf(arena,
                                "the gateway's certificate is not for %s; it is for: %s. Restart "
                                "the gateway with --server-san %s before the token is used",
                                host, text_join(arena, hosts->items, hosts->count, ", "), host);
    else if (!chosen && host_is_loopback(tls.config->bind_address))
        *warning = "the gateway listens on loopback, so the token works on this machine only. For "
                   "others, start it with --bind-address 0.0.0.0 --server-san NAME";

    return arena_printf(arena, "https://%s",
                        host_with_port(arena, host, port != 0 ? port : tls.port));
}
