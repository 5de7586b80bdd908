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
#include "config/unread.h"
#include "gateway/access/issuer.h"
#include "gateway/access/tls.h"
#include "gateway/api/api.h"
#include "gateway/api/clearance.h"
#include "gateway/api/staging.h"
#include "gateway/audit/chain.h"
#include "gateway/audit/entry.h"
#include "gateway/backup/control_server.h"
#include "gateway/backup/pending.h"
#include "gateway/child.h"
#include "gateway/cluster/cluster.h"
#include "gateway/command/subcommand.h"
#include "gateway/driver/doctor.h"
#include "gateway/egress/egress.h"
#include "gateway/egress/ocsf_file.h"
#include "gateway/egress/operator.h"
#include "gateway/gate/dispatch.h"
#include "gateway/gate/gate.h"
#include "gateway/gate/receipts.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/loop.h"
#include "gateway/monitor/monitor.h"
#include "gateway/monitor/service_manager.h"
#include "gateway/monitor/tally.h"
#include "gateway/oversight/approvals.h"
#include "gateway/policy/drafts.h"
#include "gateway/policy/ledger.h"
#include "gateway/provider/profiles.h"
#include "gateway/provider/route.h"
#include "gateway/recovery/recovery.h"
#include "gateway/recovery/succession.h"
#include "gateway/rotation/refresh.h"
#include "gateway/rpc/drain.h"
#include "gateway/rpc/linger.h"
#include "gateway/rpc/server.h"
#include "gateway/sandbox/sharing.h"
#include "gateway/sandbox/terms.h"
#include "gateway/service/port.h"
#include "gateway/snapshot/catalogue.h"
#include "gateway/template/pool.h"
#include "nacre/files.pb-c.h"

#define SHUTDOWN_TIMEOUT_MS 5000
#define DELIVERY_CHECK_MS 20

static struct {
    struct arena arena;
    struct gateway_config config;
    struct rpc_settings rpc;
    int port;

    char **arguments;
    bool restarts; /* once it has stopped */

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
    chain_flush(stop_once_delivered, NULL);
}

static void
server_closed(UNUSED void *context)
{
    drivers_close(drivers_closed, NULL);
}

/* In the same process, so that whatever started the gateway need not know. */
static void
restart_if_asked(void)
{
    struct error error;

    if (!gateway.restarts)
        return;

    const char *program = file_beside_program(&gateway.arena, "openshell-gateway", &error);
    if (program == NULL)
        log_fatal("%s", error.message);

    child_kill_all();
    (void)close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    execv(program, gateway.arguments);
    log_fatal("cannot start %s again: %s", program, strerror(errno));
}

/* Whatever is still under way is safe to cut off: the next start finishes it. */
static void
shutdown_overdue(UNUSED void *context)
{
    store_close();
    restart_if_asked();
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

    gateway.restarts = false;
    clearance_dismiss_all();
    if (drain_has_begun())
        drain_cut_short();
    else
        drain_begin(sent.ssi_signo == SIGTERM ? gateway.config.drain_seconds * 1000 : 0, drained);
}

static void
begin_restart(void)
{
    log_info("restarting, to restore a backup");
    gateway.restarts = true;
    clearance_dismiss_all();
    drain_begin(gateway.config.drain_seconds * 1000, drained);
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
    if (store_url_is_shared(gateway.config.db_url))
        return cluster_open_store(&gateway.config, error);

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
    if (providers_load(key, egress_refresh_all, error) < 0 ||
        profiles_load(egress_refresh_all, error) < 0)
        return -1;

    api_allow_credential_export(config->exports_credentials);
    refresh_start();
    return routes_load(config->inference_needs_rule, egress_refresh_all, error);
}

static void
ledger_changed(struct sandbox *sandbox)
{
    egress_refresh(sandbox, NULL, NULL);
}

static int
load_policies(struct error *error)
{
    static const struct ledger_events events = { ledger_changed, egress_refresh_all };

    return ledger_load(&events, error) < 0 ? -1 : drafts_load(error);
}

static bool
is_waited_for(const struct rpc_method *method)
{
    return method != NULL &&
           (method->service == &files__descriptor || method->handle == api_exec_sandbox ||
            method->handle == api_exec_sandbox_interactive);
}

static void
call_began(const struct rpc_method *method)
{
    tally_began(method);
    if (is_waited_for(method))
        drain_hold();
}

static void
call_ended(const struct rpc_method *method, enum error_code code, double seconds)
{
    tally_ended(method, code, seconds);
    if (is_waited_for(method))
        drain_release();
}

static int
open_port(struct error *error)
{
    bool old = gateway.config.default_dialect == CONFIG_DIALECT_0_0;

    gateway.rpc = (struct rpc_settings){
        .address = gateway.config.bind_address,
        .port = gateway.config.port,
        .await_keys = gateway.config.oidc.issuer == NULL ? NULL : issuer_await_keys,
        .token_port = gateway.config.oidc.port,
        .default_dialect = old ? DIALECT_0_0 : DIALECT_0_1,
        .methods = api_methods,
        .n_methods = api_n_methods,
        .admit = gate_admit,
        .dispatch = gate_dispatch,
        .began = call_began,
        .ended = call_ended,
    };
    if (store_url_is_shared(gateway.config.db_url)) {
        gateway.rpc.catch_up = store_catch_up;
        gateway.rpc.dispatch = cluster_dispatch;
    }

    gateway.port = rpc_server_open(&gateway.rpc, error);
    return gateway.port < 0 ? -1 : monitor_open(&gateway.config, error);
}

static void
serve(void *advice)
{
    const char *address = host_with_port(&gateway.arena, gateway.config.bind_address, gateway.port);

    if (pending_take_news(gateway.config.state_folder))
        audit_note("RestoreBackup", NULL, NULL);

    rpc_server_serve();
    service_port_serve();
    monitor_started();
    if (gateway.config.oidc.issuer != NULL)
        log_notice(
            "taking tokens from %s on https://%s", gateway.config.oidc.issuer,
            host_with_port(&gateway.arena, gateway.config.bind_address, rpc_server_port(true)));
    control_server_open(&gateway.config, begin_restart);
    log_notice("listening on https://%s; %s", address, (const char *)advice);
    service_manager_tell_ready();
}

static int
start(struct error *error)
{
    static const struct drivers_events events = { recovery_driver_changed, succession_route };

    lifecycle_set_max_processes((uint32_t)gateway.config.sandbox_max_processes);
    operator_set_idle_seconds((uint32_t)gateway.config.egress_idle_seconds);
    ocsf_file_configure(gateway.config.state_folder);

    if (pending_finish(gateway.config.state_folder, error) < 0)
        return -1;

    /* The port comes before the store, so that a second gateway is told of the likelier clash. */
    if (prepare_process(error) < 0 || sharing_configure(&gateway.config, error) < 0 ||
        terms_configure(&gateway.config.oversight, error) < 0 ||
        tls_open(&gateway.config, error) < 0 || open_port(error) < 0 || open_store(error) < 0 ||
        gate_open(&gateway.config, error) < 0 || receipts_load(error) < 0 ||
        chain_open(&gateway.config, error) < 0 || load_providers(error) < 0 ||
        load_policies(error) < 0 || approvals_load(error) < 0 || catalogue_load(error) < 0 ||
        service_port_configure(&gateway.config, error) < 0 ||
        drivers_open(&gateway.config, &events, error) < 0 || staging_open(error) < 0 ||
        cluster_join(&gateway.config, gateway.port, succession_review, error) < 0 ||
        pools_open(&gateway.config, error) < 0)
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

static const struct subcommand *
find_command(const char *name)
{
    static const struct subcommand *const commands[] = {
        &backup_command,
        &generate_certs_command,
        &import_command,
        &restore_command,
    };

    for (size_t i = 0; i < COUNT(commands); i++) {
        if (text_equal(commands[i]->name, name))
            return commands[i];
    }
    return NULL;
}

int
main(int argc, char **argv)
{
    const struct subcommand *command = argc > 1 ? find_command(argv[1]) : NULL;
    struct error error;

    if (command != NULL)
        return subcommand_run(command, argc - 2, argv + 2);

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

    unread_warn(&gateway.config);
    gateway.arguments = argv;
    keep_freed_chunks();
    if (start(&error) < 0)
        log_fatal("%s", error.message);

    loop_run();
    store_close();
    restart_if_asked();
    return EXIT_SUCCESS;
}
