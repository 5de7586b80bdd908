/* openshell-gateway: starts each part in turn, serves, and stops. Sandboxes live on without it. */
#include <libgen.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "config/gateway.h"
#include "gateway/access/gate.h"
#include "gateway/api/api.h"
#include "gateway/api/receipts.h"
#include "gateway/doctor.h"
#include "gateway/drain.h"
#include "gateway/egress/operator.h"
#include "gateway/generate_certs.h"
#include "gateway/loop.h"
#include "gateway/monitor/monitor.h"
#include "gateway/monitor/tally.h"
#include "gateway/policy/ledger.h"
#include "gateway/provider/route.h"
#include "gateway/rpc/linger.h"
#include "gateway/rpc/server.h"
#include "gateway/sandbox/lifecycle.h"
#include "gateway/sandbox/recovery.h"
#include "gateway/sandbox/sharing.h"
#include "gateway/tls.h"

#define SHUTDOWN_TIMEOUT_MS 5000
#define DELIVERY_CHECK_MS 20

static struct {
    struct arena arena;
    struct gateway_config config;
    struct rpc_settings rpc;
    int port;

    int signal_fd;
    struct poller *signals;
    struct timer *shutdown_timer;
    struct timer *delivery_timer;
} gateway;

static void
stop_once_delivered(UNUSED void *context)
{
    if (linger_has_undelivered())
        timer_start(gateway.delivery_timer, DELIVERY_CHECK_MS);
    else
        loop_stop();
}

static void
drivers_closed(UNUSED void *context)
{
    gateway.delivery_timer = timer_new(stop_once_delivered, NULL);
    stop_once_delivered(NULL);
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
drained(UNUSED void *context)
{
    log_info("stopping; sandboxes keep running");
    poller_want(gateway.signals, 0);
    gateway.shutdown_timer = timer_new(shutdown_overdue, NULL);
    timer_start(gateway.shutdown_timer, SHUTDOWN_TIMEOUT_MS);
    rpc_server_close(server_closed, NULL);
}

static void
signalled(UNUSED void *context, UNUSED int events)
{
    struct signalfd_siginfo sent;

    if (read(gateway.signal_fd, &sent, sizeof(sent)) != sizeof(sent))
        return;

    if (drain_has_begun())
        drain_cut_short();
    else
        drain_begin(sent.ssi_signo == SIGTERM ? gateway.config.drain_seconds * 1000 : 0, drained);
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

    gateway.signal_fd = signalfd(-1, &stopping, SFD_CLOEXEC);
    if (gateway.signal_fd < 0)
        return error_errno(error, "cannot wait for signals");
    if (loop_open(error) < 0)
        return -1;

    gateway.signals = poller_new(gateway.signal_fd, signalled, NULL);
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

static void
call_began(const struct rpc_method *method)
{
    tally_began(method);
    drain_call_began(method);
}

static void
call_ended(const struct rpc_method *method, enum error_code code, double seconds)
{
    tally_ended(method, code, seconds);
    drain_call_ended(method);
}

static int
open_port(struct error *error)
{
    bool old = gateway.config.default_dialect == CONFIG_DIALECT_0_0;

    gateway.rpc = (struct rpc_settings){
        .address = gateway.config.bind_address,
        .port = gateway.config.port,
        .default_dialect = old ? DIALECT_0_0 : DIALECT_0_1,
        .methods = api_methods,
        .n_methods = api_n_methods,
        .admit = gate_admit,
        .dispatch = gate_dispatch,
        .began = call_began,
        .ended = call_ended,
    };
    gateway.port = rpc_server_open(&gateway.rpc, error);
    return gateway.port < 0 ? -1 : monitor_open(&gateway.config, error);
}

static void
serve(void *advice)
{
    const char *address = host_with_port(&gateway.arena, gateway.config.bind_address, gateway.port);

    rpc_server_serve();
    monitor_started();
    log_notice("listening on https://%s; %s", address, (const char *)advice);
}

static int
start(struct error *error)
{
    lifecycle_set_max_processes((uint32_t)gateway.config.sandbox_max_processes);
    operator_set_idle_seconds((uint32_t)gateway.config.egress_idle_seconds);

    /* The port comes before the store, so that a second gateway is told of the likelier clash. */
    if (prepare_process(error) < 0 || sharing_configure(&gateway.config, error) < 0 ||
        tls_open(&gateway.config, error) < 0 || open_port(error) < 0 || open_store(error) < 0 ||
        gate_open(&gateway.config, error) < 0 || receipts_load(error) < 0 ||
        load_providers(error) < 0 || ledger_load(error) < 0 ||
        drivers_open(&gateway.config, recovery_driver_changed, error) < 0)
        return -1;
    return recovery_begin(serve, (void *)tls_publish(gateway.port), error);
}

/* Otherwise each chunk of a stream gets fresh pages from the kernel, and faults on every one. */
static void
keep_freed_chunks(void)
{
    mallopt(M_MMAP_THRESHOLD, (int)(2 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(8 * MIB));
}

int
main(int argc, char **argv)
{
    struct error error;

    if (argc > 1 && text_equal(argv[1], "generate-certs"))
        return generate_certs(argc - 2, argv + 2);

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

    keep_freed_chunks();
    if (start(&error) < 0)
        log_fatal("%s", error.message);

    loop_run();
    store_close();
    return EXIT_SUCCESS;
}
