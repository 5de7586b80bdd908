/*
 * nacre-sidecar: the other container of a sandbox's pod. It alone has the pod's network and its
 * key, and carries the supervisor's link to a gateway for as long as the pod lives.
 */
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/options.h"
#include "base/random.h"
#include "base/socket.h"
#include "base/text.h"
#include "sidecar/clone.h"
#include "sidecar/dial.h"
#include "sidecar/install.h"
#include "sidecar/layout.h"

#define LINK_FOLDER SIDECAR_SHARE "/" SIDECAR_LINK_FOLDER
#define LINK_SOCKET "link.sock"

#define MAX_PEM (64 * KIB)
#define SUPERVISOR_CHECK_MS 100
#define FIRST_RETRY_MS 20
#define LAST_RETRY_MS 1000
#define LASTING_SESSION_MS 1000

static const struct flag flags[] = {
    { "gateway", 0, "HOST:PORT", NULL, "A gateway's link port; several are tried in turn" },
    { "install", 0, NULL, NULL, "Put the supervisor in " SIDECAR_SHARE ", and end" },
    { "copy", 0, NULL, NULL,
      "Copy the volume at " SIDECAR_ORIGINAL " to " SIDECAR_COPY ", and end" },
    { "help", 'h', NULL, NULL, "Show this help" },
    { 0 },
};

static const char *
read_identity(struct arena *arena, const char *name)
{
    const char *path = arena_printf(arena, SIDECAR_IDENTITY "/%s", name);
    struct error error;
    const char *text = file_read_text(AT_FDCWD, path, MAX_PEM, arena, &error);

    if (text == NULL)
        log_fatal("%s", error.message);
    return text;
}

static SSL_CTX *
load_identity(void)
{
    cleanup_arena struct arena arena = { .secret = true };
    struct error error;
    SSL_CTX *context = tls_context(read_identity(&arena, SIDECAR_AUTHORITY),
                                   read_identity(&arena, SIDECAR_CERTIFICATE),
                                   read_identity(&arena, SIDECAR_KEY), &error);

    if (context == NULL)
        log_fatal(SIDECAR_IDENTITY ": %s", error.message);
    return context;
}

/* If the node's inotify instances are used up, the checks notice the socket. */
static void
await_supervisor(void)
{
    cleanup_fd int changes = inotify_init1(IN_CLOEXEC);
    struct pollfd wait = { .fd = changes, .events = POLLIN };
    struct error error;

    if (file_make_folders(AT_FDCWD, LINK_FOLDER, 0700, &error) < 0)
        log_fatal("%s", error.message);

    (void)inotify_add_watch(changes, LINK_FOLDER, IN_MOVED_TO | IN_ONESHOT);
    while (access(LINK_FOLDER "/" LINK_SOCKET, F_OK) < 0) {
        if (poll(&wait, 1, SUPERVISOR_CHECK_MS) > 0)
            wait.fd = -1;
    }
}

/* A supervisor is never started again in its pod. Ending here keeps a dead one from seeming alive.
 */
static int
connect_supervisor(UNUSED void *context, struct error *error)
{
    cleanup_fd int folder = open(LINK_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = socket_connect(folder, LINK_SOCKET, error);

    if (fd < 0 && error->number == ECONNREFUSED) {
        log_info("the supervisor has ended");
        _exit(0);
    }
    return fd;
}

/* Returns when the session is over, or no gateway could be reached. */
static void
serve(SSL_CTX *context, const struct strings *gateways, struct error *error)
{
    SSL *tls = NULL;

    for (size_t i = 0; i < gateways->count && tls == NULL; i++)
        tls = dial_gateway(context, gateways->items[i], error);
    if (tls == NULL)
        return;

    struct bridge_wire wire = tls_wire(tls);
    log_info("connected");
    (void)bridge_serve(&wire, connect_supervisor, NULL, error);
}

static _Noreturn void
serve_for_ever(SSL_CTX *context, const struct strings *gateways)
{
    struct error error, logged = { 0 };
    unsigned retry_ms = FIRST_RETRY_MS, chance;

    for (;;) {
        int64_t began_ms = clock_steady_ms();

        serve(context, gateways, &error);
        if (!text_equal(error.message, logged.message))
            log_warn("%s", error.message);
        logged = error;

        /* By chance, so that the pods of a gateway that has died do not all dial at once. */
        bool lasted = clock_steady_ms() - began_ms > LASTING_SESSION_MS;
        retry_ms = lasted ? FIRST_RETRY_MS : MIN(2 * retry_ms, LAST_RETRY_MS);
        random_bytes(&chance, sizeof(chance));
        (void)poll(NULL, 0, (int)(retry_ms / 2 + chance % (retry_ms / 2)));
    }
}

/* The kernel spares PID 1 a signal that is left at its default. */
static void
end(UNUSED int signal)
{
    _exit(0);
}

static void
prepare_process(void)
{
    struct rlimit descriptors;

    (void)signal(SIGTERM, end);
    (void)signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

int
main(int argc, char **argv)
{
    const struct flag *const tables[] = { flags, NULL };
    cleanup_arena struct arena arena = { 0 };
    struct options options;
    struct error error;

    if (options_parse(&options, &arena, tables, argc - 1, argv + 1, &error) < 0)
        log_fatal("%s", error.message);
    if (options_has(&options, "help")) {
        puts("nacre-sidecar " NACRE_VERSION ": links a pod to the gateway, which starts it.\n");
        options_print_help(flags, stdout);
        return 0;
    }
    if (options_has(&options, "install")) {
        if (install_share(&error) < 0)
            log_fatal("%s", error.message);
        return 0;
    }
    if (options_has(&options, "copy")) {
        if (clone_volume(&error) < 0)
            log_fatal("%s", error.message);
        return 0;
    }

    struct strings gateways = options_all(&options, &arena, "gateway");
    if (gateways.count == 0)
        log_fatal("give --gateway, --install or --copy");

    prepare_process();
    SSL_CTX *context = load_identity();
    await_supervisor();
    serve_for_ever(context, &gateways);
}
