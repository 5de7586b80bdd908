/*
 * nacre-supervisor: PID 1 of a sandbox. It serves the gateway (requests.h), confines itself as it
 * is told (sandbox.h), and runs commands (command.h).
 *
 * A driver starts it in a finished root, with /proc and /dev mounted. As an ordinary user it needs
 * no capability. As a container's root it needs these four, and only until it is configured: then
 * the whole process becomes the sandbox's user and keeps none.
 *
 *     SETUID, SETGID   to become that user
 *     CHOWN            to give that user the working folder
 *     DAC_OVERRIDE     to listen in a folder of the gateway's user, and to make what an image lacks
 *
 * It never uses SYS_PTRACE, but an engine allows pidfd_getfd only in a container that was given it
 * (network/call.h). For names to resolve it must be able to listen on port 53. In a pod it needs
 * more (pod.h).
 *
 * It must be PID 1 itself, with no init in front of it.
 */
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/number.h"
#include "base/options.h"
#include "base/socket.h"
#include "supervisor/command.h"
#include "supervisor/loop.h"
#include "supervisor/oom.h"
#include "supervisor/pod.h"
#include "supervisor/requests.h"

#define MAX_DESCRIPTORS 65536

static const struct flag flags[] = {
    { "link-fd", 0, "N", NULL, "Accept the gateway on this listening socket" },
    { "link-folder", 0, "DIR", NULL, "Accept the gateway on DIR/link.sock" },
    { "memory-events-fd", 0, "N", NULL, "The cgroup's memory.events or memory.oom_control" },
    { "pod-volume", 0, "DIR", NULL, "Run in a Kubernetes pod, whose volume is at DIR" },
    { "help", 'h', NULL, NULL, "Show this help" },
    { 0 },
};

/* -1 if the flag is absent. */
static int
inherited_fd(const struct options *options, const char *flag)
{
    const char *text = options_get(options, flag);
    struct error error;
    uint64_t fd;

    if (text == NULL)
        return -1;
    if (number_parse(text, 0, INT_MAX, &fd, &error) < 0)
        log_fatal("--%s: %s", flag, error.message);
    if (fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0)
        log_fatal("--%s: descriptor %s is not open", flag, text);
    return (int)fd;
}

static int
open_listener(const struct options *options)
{
    const char *path = options_get(options, "link-folder");
    int fd = inherited_fd(options, "link-fd");
    struct error error;

    if ((fd >= 0) == (path != NULL))
        log_fatal("give one of --link-fd and --link-folder");
    if (fd >= 0) {
        fcntl(fd, F_SETFL, O_NONBLOCK);
        return fd;
    }

    cleanup_fd int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        log_fatal("cannot open %s: %s", path, strerror(errno));

    fd = socket_listen(folder, "link.sock", &error);
    if (fd < 0)
        log_fatal("%s: %s", path, error.message);
    return fd;
}

/* Commands inherit all of this, so nothing is left as the driver or the engine had it. */
static void
reset_process(void)
{
    struct rlimit descriptors;

    /* A command's pipes must not arrive on the numbers that they are to be moved to. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            log_fatal("cannot open /dev/null: %s", strerror(errno));
    }
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);

    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = MIN(descriptors.rlim_max, MAX_DESCRIPTORS);
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }

    /* The kernel spares PID 1 every signal that is left at its default, SIGPIPE among them. */
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);

    umask(022);
    mallopt(M_ARENA_MAX, 1);
}

static void
take_signal(struct watch *watch)
{
    struct signalfd_siginfo sent;

    if (read(watch->fd, &sent, sizeof(sent)) != sizeof(sent))
        return;

    /* A sender outside our pid namespace has no pid in it. Our end is that of every process. */
    if (sent.ssi_signo == SIGCHLD)
        commands_reap();
    else if (sent.ssi_code == SI_USER && sent.ssi_pid == 0)
        _exit(0);
}

static void
watch_signals(void)
{
    static struct watch signals = { .ready = take_signal };
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_SETMASK, &set, NULL);

    signals.fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals.fd < 0)
        log_fatal("cannot watch signals: %s", strerror(errno));
    watch_set(&signals, EPOLLIN);
}

int
main(int argc, char **argv)
{
    const struct flag *const tables[] = { flags, NULL };
    cleanup_arena struct arena arena = { 0 };
    struct options options = { 0 };
    struct error error;

    if (options_parse(&options, &arena, tables, argc - 1, argv + 1, &error) < 0)
        log_fatal("%s", error.message);
    if (options_has(&options, "help")) {
        puts("nacre-supervisor " NACRE_VERSION ": PID 1 of a sandbox. The gateway starts it.\n");
        options_print_help(flags, stdout);
        return 0;
    }
    if (getpid() != 1)
        log_fatal("nacre-supervisor must be PID 1 of its sandbox, with no init in front of it");

    /* A driver may run us from a descriptor, whose number would then be our name in `ps`. */
    prctl(PR_SET_NAME, "nacre-supervisor");
    reset_process();

    const char *volume = options_get(&options, "pod-volume");
    if (volume != NULL && pod_enter(volume, &error) < 0)
        log_fatal("%s", error.message);

    loop_open();
    watch_signals();

    requests_serve(open_listener(&options), options_get(&options, "link-folder"));
    oom_open(inherited_fd(&options, "memory-events-fd"));
    loop_run();
}
