/* openshell-gateway: starts each part in turn, serves, and stops. Sandboxes live on without it. */
#include <libgen.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "certs/certs.h"
#include "config/gateway.h"
#include "config/registry.h"
#include "gateway/api/api.h"
#include "gateway/api/receipts.h"
#include "gateway/doctor.h"
#include "gateway/egress/operator.h"
#include "gateway/loop.h"
#include "gateway/policy/ledger.h"
#include "gateway/provider/route.h"
#include "gateway/rpc/server.h"
#include "gateway/sandbox/lifecycle.h"
#include "gateway/sandbox/recovery.h"

#define SHUTDOWN_TIMEOUT_MS 5000

static struct {
    struct arena arena;
    struct gateway_config config;
    struct certs certs;
    struct rpc_settings rpc;
    int port;

    struct poller *signals;
    struct timer *shutdown_timer;
} gateway;

static void
drivers_closed(UNUSED void *context)
{
    loop_stop();
}

static void
server_closed(UNUSED void *context)
{
    drivers_close(drivers_closed, NULL);
}

/* Whatever is still under way is safe to cut off: the next start finishes it. */
static void
shutdown_overdue(UNUSED void *context)
{
    store_close();
    _exit(EXIT_SUCCESS);
}

static void
signalled(UNUSED void *context, UNUSED int events)
{
    log_info("stopping; sandboxes keep running");
    poller_want(gateway.signals, 0);
    gateway.shutdown_timer = timer_new(shutdown_overdue, NULL);
    timer_start(gateway.shutdown_timer, SHUTDOWN_TIMEOUT_MS);
    rpc_server_close(server_closed, NULL);
}

/* Before any thread starts, so that all of them inherit the mask. */
static int
prepare_process(struct error *error)
{
    struct rlimit files;
    sigset_t stopping;

    /* Each sandbox takes a descriptor and each running command three. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &files);
    }

    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    sigprocmask(SIG_BLOCK, &stopping, NULL);

    int fd = signalfd(-1, &stopping, SFD_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot wait for signals");
    if (loop_open(error) < 0)
        return -1;

    gateway.signals = poller_new(fd, signalled, NULL);
    poller_want(gateway.signals, POLLER_READ);
    return 0;
}

static int
open_store(struct error *error)
{
    char *path = store_path(gateway.config.db_url, &gateway.arena, error);

    if (path == NULL ||
        file_make_folders(AT_FDCWD, dirname(arena_strdup(&gateway.arena, path)), 0700, error) < 0)
        return -1;
    return store_open(path, error);
}

static int
load_providers(struct error *error)
{
    const struct gateway_config *config = &gateway.config;
    const char *key = config->provider_key;

    if (key == NULL)
        key = arena_printf(&gateway.arena, "%s/provider.key", config->state_folder);
    if (providers_load(key, error) < 0)
        return -1;
    return routes_load(config->inference_needs_rule, error);
}

static int
prepare_certificates(struct error *error)
{
    const struct gateway_config *config = &gateway.config;
    struct certs_request request = {
        .state_folder = config->state_folder,
        .bind_address = config->bind_address,
        .server_sans = config->server_sans,
        .tls_cert = config->tls_cert,
        .tls_key = config->tls_key,
        .tls_client_ca = config->tls_client_ca,
    };

    if (file_make_folders(AT_FDCWD, config->state_folder, 0700, error) < 0)
        return -1;
    return certs_prepare(&gateway.certs, &gateway.arena, &request, error);
}

static int
open_port(struct error *error)
{
    bool old = gateway.config.default_dialect == CONFIG_DIALECT_0_0;

    gateway.rpc = (struct rpc_settings){
        .address = gateway.config.bind_address,
        .port = gateway.config.port,
        .certificate_chain = gateway.certs.server_chain,
        .private_key = gateway.certs.server_key,
        .client_ca = gateway.certs.client_ca,
        .default_dialect = old ? DIALECT_0_0 : DIALECT_0_1,
        .methods = api_methods,
        .n_methods = api_n_methods,
        .dispatch = receipts_dispatch,
    };
    gateway.port = rpc_server_open(&gateway.rpc, error);
    return gateway.port;
}

/* Returns how this user's clients reach the gateway, in words. */
static const char *
register_for_clients(void)
{
    const struct certs *certs = &gateway.certs;
    const char *name = gateway.config.name;
    struct arena *arena = &gateway.arena;
    struct error error;

    if (certs->local_host == NULL)
        return "connect with `openshell gateway add` and a name in the server's certificate";

    struct registration registration = {
        .name = name,
        .endpoint = arena_printf(arena, "https://%s:%d", certs->local_host, gateway.port),
        .auth_mode = "mtls",
        .port = (uint16_t)gateway.port,
        .ca = certs->local_ca,
        .certificate = certs->local_certificate,
        .key = certs->local_key,
    };
    if (registry_write(&registration, &error) < 0 || registry_select_if_none(name, &error) < 0)
        return arena_printf(arena, "not registered for this user's clients: %s", error.message);

    const char *active = registry_active(arena, &error);
    if (active != NULL && text_equal(active, name))
        return "try `openshell sandbox create`, or openshell.Sandbox in Python";
    return arena_printf(arena, "another gateway is active: run `openshell gateway select %s`",
                        name);
}

static void
serve(void *advice)
{
    const char *address = gateway.config.bind_address;
    bool ipv6 = strchr(address, ':') != NULL;

    rpc_server_serve();
    log_notice("listening on https://%s%s%s:%d; %s", ipv6 ? "[" : "", address, ipv6 ? "]" : "",
               gateway.port, (const char *)advice);
}

static int
start(struct error *error)
{
    lifecycle_set_max_processes((uint32_t)gateway.config.sandbox_max_processes);
    operator_set_idle_seconds((uint32_t)gateway.config.egress_idle_seconds);

    /* The port comes before the store, so that a second gateway is told of the likelier clash. */
    if (prepare_process(error) < 0 || prepare_certificates(error) < 0 || open_port(error) < 0 ||
        open_store(error) < 0 || receipts_load(error) < 0 || load_providers(error) < 0 ||
        ledger_load(error) < 0 || drivers_open(&gateway.config, recovery_driver_changed, error) < 0)
        return -1;
    return recovery_begin(serve, (void *)register_for_clients(), error);
}

int
main(int argc, char **argv)
{
    struct error error;

    if (gateway_config_load(&gateway.config, &gateway.arena, argc - 1, argv + 1, &error) < 0) {
        (void)fprintf(stderr, "openshell-gateway: %s\n",
                      text_escaped(&gateway.arena, error.message));
        return 2;
    }
    if (gateway.config.show_help) {
        gateway_config_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (gateway.config.show_version) {
        (void)puts("openshell-gateway " NACRE_VERSION " (Nacre)");
        return EXIT_SUCCESS;
    }

    log_set_level(gateway.config.log_level);
    if (gateway.config.report_host) {
        if (doctor_report(&gateway.config, &error) < 0)
            log_fatal("%s", error.message);
        return EXIT_SUCCESS;
    }

    if (start(&error) < 0)
        log_fatal("%s", error.message);

    loop_run();
    store_close();
    return EXIT_SUCCESS;
}
