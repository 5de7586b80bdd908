#include "drivers/program.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static const char *const *
without_database_secrets(const char *const *environment, struct arena *arena)
{
    size_t count = 0;

    while (environment[count] != NULL)
        count++;

    const char **kept = arena_alloc(arena, count + 1, sizeof(*kept)), **next = kept;
    for (; *environment != NULL; environment++) {
        if (text_after(*environment, "OPENSHELL_DB_URL=") == NULL &&
            text_after(*environment, "PGPASSWORD=") == NULL)
            *next++ = *environment;
    }
    return kept;
}

/* Returns the program's pid, with the pipe that it answers on. */
static pid_t
spawn(const char *const *arguments, const char *const *environment, const char *question,
      int *answer, struct error *error)
{
    const char *program = arguments[0];
    int input[2] = { -1, -1 }, output[2] = { -1, -1 };
    bool piped = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    cleanup_fd int their_input = input[0], our_input = input[1];
    cleanup_fd int our_output = output[0], their_output = output[1];

    /* The question is far shorter than a pipe, so this does not wait for a reader. */
    if (!piped || file_write_all(our_input, question, strlen(question)) < 0)
        return error_errno(error, "cannot run %s", program);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, their_input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, their_output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    pid_t pid;
    int failure =
        posix_spawnp(&pid, program, &actions, NULL, (char **)arguments, (char **)environment);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        errno = failure;
        return error_errno(error, "cannot run %s from the gateway's PATH", program);
    }

    *answer = take_fd(&our_output);
    return pid;
}

/* Reads until the program ends. The end of its output may never come: it can start an agent. */
static int
collect(pid_t pid, int output, struct buffer *answer)
{
    int64_t deadline = clock_steady_ms() + PROGRAM_PATIENCE_MS;
    cleanup_fd int process = pidfd_open(pid, 0);
    struct pollfd waits[] = { { .fd = output, .events = POLLIN },
                              { .fd = process, .events = POLLIN } };

    while (process >= 0) {
        int left = (int)MAX(deadline - clock_steady_ms(), 0);
        int ready = TEMP_FAILURE_RETRY(poll(waits, COUNT(waits), left));

        if (ready == 0)
            errno = ETIMEDOUT;
        if (ready <= 0)
            break;
        if (waits[0].revents == 0)
            return 0;

        ssize_t got = buffer_read(answer, output, PROGRAM_MAX_ANSWER);
        if (got < 0)
            break;
        if (got == 0)
            waits[0].fd = -1;
    }
    return -1;
}

int
program_ask(const char *const *arguments, const char *const *environment, const char *question,
            struct buffer *answer, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_fd int output = -1;
    pid_t pid =
        spawn(arguments, without_database_secrets(environment, &arena), question, &output, error);
    int status = 0;

    if (pid < 0)
        return -1;

    int result = collect(pid, output, answer);
    if (result < 0) {
        error_errno(error, "%s did not answer", arguments[0]);
        kill(pid, SIGKILL);
    }
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return result < 0 ? -1 : status;
}
