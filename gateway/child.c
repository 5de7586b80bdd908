#include "gateway/child.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/frame.h"
#include "base/log.h"
#include "gateway/loop.h"

#define GRACE_MS 1000

struct child {
    LIST_ENTRY(child) entry; /* while it has `exit` */
    const char *program;

    /* The worker's, while `starting`. */
    struct frame_fds channels;
    int pidfd; /* -1 if there is no process */

    bool starting;
    bool released;
    struct poller *exit;
    struct timer *grace;
};

static LIST_HEAD(, child) running;

/* The gateway's own descriptors have the lowest numbers, so no channel is in another's place. */
static int
hand_over(posix_spawn_file_actions_t *actions, const struct frame_fds *channels)
{
    int next = CHILD_FIRST_FD;

    for (size_t i = 0; i < channels->count; i++) {
        if (posix_spawn_file_actions_adddup2(actions, channels->fd[i], next++) != 0)
            return -1;
    }
    return posix_spawn_file_actions_addclosefrom_np(actions, next);
}

/* Returns 0 or an errno. A session of its own keeps the terminal's signals from it. */
static int
spawn(char *program, const struct frame_fds *channels, pid_t *pid)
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
    if (posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
        hand_over(&actions, channels) == 0)
        number = posix_spawn(pid, program, &actions, &attributes, arguments, arguments + 1);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return number;
}

/* Returns a pidfd. */
static int
run_program(const struct child *child, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    char *program = file_beside_program(&arena, child->program, error);
    pid_t pid = 0;

    if (program == NULL)
        return -1;
    errno = spawn(program, &child->channels, &pid);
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
    struct child *child = context;
    struct error error;

    child->pidfd = run_program(child, &error);
    if (child->pidfd < 0)
        log_error("%s", error.message);
    frame_fds_close(&child->channels);
}

static void
kill_child(void *context)
{
    const struct child *child = context;

    (void)pidfd_send_signal(child->pidfd, SIGKILL, NULL, 0);
}

static void
see_out(struct child *child)
{
    if (child->starting || !child->released)
        return;

    if (child->pidfd >= 0) {
        child->grace = timer_new(kill_child, child);
        timer_start(child->grace, GRACE_MS);
    } else {
        timer_free(child->grace);
        free(child);
    }
}

static void
exited(void *context, UNUSED int events)
{
    struct child *child = context;
    siginfo_t end = { 0 };

    (void)waitid(P_PIDFD, (id_t)child->pidfd, &end, WEXITED | WNOHANG);
    if (end.si_status != 0)
        log_warn("%s %d ended with %s %d", child->program, end.si_pid,
                 end.si_code == CLD_EXITED ? "status" : "signal", end.si_status);

    LIST_REMOVE(child, entry);
    poller_free(child->exit);
    close_fd(&child->pidfd);
    see_out(child);
}

static void
started(void *context)
{
    struct child *child = context;

    child->starting = false;
    if (child->pidfd >= 0) {
        LIST_INSERT_HEAD(&running, child, entry);
        child->exit = poller_new(child->pidfd, exited, child);
        poller_want(child->exit, POLLER_READ);
    }
    see_out(child);
}

struct child *
child_start(const char *program, int *channels, size_t count, struct error *error)
{
    cleanup_frame_fds struct frame_fds ours = { 0 }, theirs = { 0 };

    for (size_t i = 0; i < count; i++) {
        int ends[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
            error_errno(error, "cannot start %s", program);
            return NULL;
        }
        ours.fd[ours.count++] = ends[0];
        theirs.fd[theirs.count++] = ends[1];
    }

    struct child *child = xmalloc(sizeof(*child));
    *child = (struct child){ .program = program, .channels = theirs, .pidfd = -1 };
    theirs.count = 0;
    for (size_t i = 0; i < count; i++)
        channels[i] = take_fd(&ours.fd[i]);

    child->starting = true;
    loop_work(start_on_worker, started, child);
    return child;
}

void
child_end(struct child *child)
{
    if (child == NULL)
        return;

    child->released = true;
    see_out(child);
}

void
child_kill_all(void)
{
    struct child *child;

    LIST_FOREACH(child, &running, entry) {
        kill_child(child);
        (void)waitid(P_PIDFD, (id_t)child->pidfd, &(siginfo_t){ 0 }, WEXITED);
    }
}
