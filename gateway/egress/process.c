#include "gateway/egress/process.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "gateway/loop.h"

#define PROGRAM "nacre-egress"
#define CHANNEL_FD 3
#define GRACE_MS 1000

struct egress_process {
    /* The worker's, while `starting`. */
    int channel;
    int pidfd; /* -1 if there is no process */

    bool starting;
    bool released;
    struct poller *exit;
    struct timer *grace;
};

/* Returns 0 or an errno. A session of its own keeps the terminal's signals from it. */
static int
spawn(char *program, int channel, pid_t *pid)
{
    char *const arguments[] = { program, NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    posix_spawn_file_actions_init(&actions);
    int number = ENOMEM;
    if (posix_spawn_file_actions_adddup2(&actions, channel, CHANNEL_FD) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_addclosefrom_np(&actions, CHANNEL_FD + 1) == 0)
        number = posix_spawn(pid, program, &actions, &attributes, arguments, arguments + 1);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return number;
}

/* Returns a pidfd. */
static int
run_program(int channel, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    char *program = file_beside_program(&arena, PROGRAM, error);
    pid_t pid = 0;

    if (program == NULL)
        return -1;
    errno = spawn(program, channel, &pid);
    if (errno != 0)
        return error_errno(error, "cannot run %s", program);

    int pidfd = pidfd_open(pid, 0);
    if (pidfd < 0) {
        error_errno(error, "cannot watch %s", program);
        kill(pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    }
    return pidfd;
}

static void
start_on_worker(void *context)
{
    struct egress_process *process = context;
    struct error error;

    process->pidfd = run_program(process->channel, &error);
    if (process->pidfd < 0)
        log_error("%s", error.message);
    close_fd(&process->channel);
}

static void
kill_process(void *context)
{
    const struct egress_process *process = context;

    (void)pidfd_send_signal(process->pidfd, SIGKILL, NULL, 0);
}

static void
see_out(struct egress_process *process)
{
    if (process->starting || !process->released)
        return;

    if (process->pidfd >= 0) {
        process->grace = timer_new(kill_process, process);
        timer_start(process->grace, GRACE_MS);
    } else {
        timer_free(process->grace);
        free(process);
    }
}

static void
exited(void *context, UNUSED int events)
{
    struct egress_process *process = context;
    siginfo_t end = { 0 };

    (void)waitid(P_PIDFD, (id_t)process->pidfd, &end, WEXITED | WNOHANG);
    if (end.si_status != 0)
        log_warn(PROGRAM " %d ended with %s %d", end.si_pid,
                 end.si_code == CLD_EXITED ? "status" : "signal", end.si_status);

    poller_free(process->exit);
    close_fd(&process->pidfd);
    see_out(process);
}

static void
started(void *context)
{
    struct egress_process *process = context;

    process->starting = false;
    if (process->pidfd >= 0) {
        process->exit = poller_new(process->pidfd, exited, process);
        poller_want(process->exit, POLLER_READ);
    }
    see_out(process);
}

struct egress_process *
egress_process_start(int *channel, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_errno(error, "cannot start " PROGRAM);
        return NULL;
    }

    struct egress_process *process = xmalloc(sizeof(*process));
    *process = (struct egress_process){ .channel = ends[1], .pidfd = -1, .starting = true };
    loop_work(start_on_worker, started, process);
    *channel = ends[0];
    return process;
}

void
egress_process_end(struct egress_process *process)
{
    if (process == NULL)
        return;

    process->released = true;
    see_out(process);
}
