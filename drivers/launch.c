#include "drivers/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/buffer.h"

#define CANCEL_CHECK_MS 100

/* Returns 0 or an errno. posix_spawn neither copies the gateway's memory nor runs fork handlers. */
static int
spawn(const struct strings *command, int input, int output, pid_t *pid)
{
    char *const environment[] = { NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigset_t none;

    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    posix_spawn_file_actions_init(&actions);
    int number = ENOMEM;
    if (posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) == 0 &&
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) == 0)
        number = posix_spawn(pid, command->items[0], &actions, &attributes,
                             (char *const *)command->items, environment);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return number;
}

static void
await_output(pid_t pid, int output, const atomic_bool *cancelled)
{
    struct pollfd wait = { .fd = output, .events = POLLIN };

    while (poll(&wait, 1, CANCEL_CHECK_MS) == 0) {
        if (*cancelled)
            (void)kill(pid, SIGTERM);
    }
}

int
launch_until(const struct strings *command, int input, const atomic_bool *cancelled,
             struct error *error)
{
    const char *program = command->items[0];
    cleanup_buffer struct buffer words = { 0 };
    int ends[2];
    int status = 0;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot run %s", program);

    int number = spawn(command, input, ends[1], &pid);
    close(ends[1]);
    if (number == 0 && cancelled != NULL)
        await_output(pid, ends[0], cancelled);
    while (number == 0 && buffer_read(&words, ends[0], sizeof(error->message)) > 0)
        continue;
    close(ends[0]);

    if (number != 0)
        return error_set(error, ERROR_FAILED_PRECONDITION, "cannot run %s: %s", program,
                         strerrordesc_np(number));
    (void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));

    while (words.size > 0 && words.data[words.size - 1] == '\n')
        words.size--;
    if (words.size > 0)
        return error_set(error, ERROR_FAILED_PRECONDITION, "%s", buffer_text(&words));
    if (WIFSIGNALED(status))
        return error_set(error, ERROR_INTERNAL, "%s died of signal %d", program, WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return error_set(error, ERROR_INTERNAL, "%s ended with status %d", program,
                         WEXITSTATUS(status));
    return 0;
}

int
launch(const struct strings *command, int input, struct error *error)
{
    return launch_until(command, input, NULL, error);
}
