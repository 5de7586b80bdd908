/*
 * nacre-guest: init of a vm sandbox's machine. It starts the sandbox (sandbox.h), has a child carry
 * its link over a serial port, and answers the driver on another (requests.h). When any of that
 * ends, it tells the console why and turns the machine off.
 *
 * With no arguments it only answers, which shows that a machine can run.
 */
#include <signal.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/number.h"
#include "base/options.h"
#include "bridge/bridge.h"
#include "drivers/vm/guest/requests.h"
#include "drivers/vm/guest/sandbox.h"
#include "drivers/vm/guest/system.h"
#include "drivers/vm/layout.h"

static const struct flag flags[] = {
    { .name = "memory", .value = "BYTES" },
    { .name = "millicores", .value = "N" },
    { .name = "processes", .value = "N" },
    { 0 },
};

static struct arena arena;

static int
read_limit(const struct options *options, const char *flag, uint64_t *limit, struct error *error)
{
    const char *text = options_get(options, flag);

    return number_parse(text != NULL ? text : "", 0, UINT64_MAX, limit, error);
}

static int
start_sandbox(int argc, char **argv, struct error *error)
{
    const struct flag *const tables[] = { flags, NULL };
    struct driver_sandbox sandbox = { .id = "sandbox" };
    struct options options = { 0 };
    uint64_t processes;

    if (options_parse(&options, &arena, tables, argc - 1, argv + 1, error) < 0 ||
        read_limit(&options, "memory", &sandbox.memory_bytes, error) < 0 ||
        read_limit(&options, "millicores", &sandbox.cpu_millicores, error) < 0 ||
        read_limit(&options, "processes", &processes, error) < 0)
        return -1;

    sandbox.max_processes = (uint32_t)processes;
    return sandbox_start(&sandbox, &arena, error);
}

static ssize_t
read_port(void *port, void *data, size_t size)
{
    return system_read_port(*(int *)port, data, size);
}

/* Returns the child's pid. */
static pid_t
start_bridge(struct error *error)
{
    cleanup_fd int port = system_open_port(GUEST_LINK_PORT, error);

    if (port < 0)
        return -1;

    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? error_errno(error, "cannot start the bridge") : pid;

    struct bridge_wire wire = { .fd = port, .lasting = true, .read = read_port, .context = &port };
    (void)bridge_serve(&wire, sandbox_connect, NULL, error);
    (void)dprintf(STDERR_FILENO, "%s\n", error->message);
    _exit(1);
}

static int
reap(pid_t bridge, struct error *error)
{
    bool has_bridge = true;

    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        has_bridge = has_bridge && pid != bridge;

    if (sandbox_check(&arena, error) < 0)
        return -1;
    return has_bridge ? 0 : error_set(error, ERROR_INTERNAL, "the bridge to the gateway ended");
}

/* Returns 0 when it is asked to stop. */
static int
run(int argc, char **argv, struct error *error)
{
    pid_t bridge = 0;
    sigset_t news;

    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    sigaddset(&news, SIGIO);
    sigprocmask(SIG_BLOCK, &news, NULL);

    if (system_prepare(&arena, error) < 0)
        return -1;
    if (argc > 1 && (start_sandbox(argc, argv, error) < 0 || (bridge = start_bridge(error)) < 0))
        return -1;
    if (requests_open(error) < 0)
        return -1;

    while (requests_answer())
        if (sigwaitinfo(&news, NULL) == SIGCHLD && reap(bridge, error) < 0)
            return -1;
    return 0;
}

int
main(int argc, char **argv)
{
    struct error error;

    if (getpid() != 1) {
        (void)fputs("nacre-guest is the first process of a vm sandbox's machine\n", stderr);
        return 1;
    }
    if (run(argc, argv, &error) < 0)
        (void)dprintf(STDERR_FILENO, "\n" VM_GUEST_SAYS "%s\n", error.message);

    requests_thaw();
    (void)kill(-1, SIGKILL);
    while (wait(NULL) > 0)
        continue;

    (void)umount(SANDBOX_DISK);
    sync();
    (void)tcdrain(STDERR_FILENO);

    /* QEMU ends where another machine would start again. */
    return reboot(RB_AUTOBOOT);
}
