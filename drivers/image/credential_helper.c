#include "drivers/image/credential_helper.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "drivers/json.h"

/* Both are fixed by the helpers' protocol. */
#define NOT_FOUND_ANSWER "credentials not found in native keychain"
#define TOKEN_USER "<token>"

/* Returns the helper's pid, with the pipe that it answers on. */
static pid_t
spawn(char *program, const char *question, int *answer, struct error *error)
{
    int input[2] = { -1, -1 }, output[2] = { -1, -1 };
    bool piped = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    cleanup_fd int their_input = input[0], our_input = input[1];
    cleanup_fd int our_output = output[0], their_output = output[1];

    /* A registry's name is far shorter than a pipe, so this does not wait for a reader. */
    if (!piped || file_write_all(our_input, question, strlen(question)) < 0)
        return error_errno(error, "cannot run %s", program);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, their_input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, their_output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    pid_t pid;
    char *arguments[] = { program, "get", NULL };
    int failure = posix_spawnp(&pid, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        errno = failure;
        return error_errno(error, "cannot run %s from the gateway's PATH", program);
    }

    *answer = take_fd(&our_output);
    return pid;
}

/* Reads until the helper ends. The end of its output may never come: it can start an agent. */
static int
collect(pid_t pid, int output, struct buffer *answer)
{
    int64_t deadline = clock_steady_ms() + CREDENTIALS_HELPER_MS;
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

        ssize_t got = buffer_read(answer, output, CREDENTIALS_MAX_ANSWER);
        if (got < 0)
            break;
        if (got == 0)
            waits[0].fd = -1;
    }
    return -1;
}

static int
read_answer(struct credentials *credentials, struct arena *arena, const char *program,
            const struct buffer *answer, struct error *error)
{
    const char *name = arena_printf(arena, "the answer of %s", program);
    json_auto_t *login = json_parse((struct slice){ answer->data, answer->size }, name, error);

    if (login == NULL)
        return -1;

    const char *user = arena_strdup(arena, json_text_at(login, "Username"));
    const char *secret = arena_strdup(arena, json_text_at(login, "Secret"));
    if (text_empty(secret))
        return 0;

    if (text_equal(user, TOKEN_USER))
        *credentials = (struct credentials){ .identity_token = secret };
    else
        *credentials = (struct credentials){ .user = user, .password = secret };
    return 1;
}

int
credential_helper_get(struct credentials *credentials, struct arena *arena, const char *name,
                      const char *server, struct error *error)
{
    char *program = arena_printf(arena, "docker-credential-%s", name);
    cleanup_buffer struct buffer answer = { 0 };
    cleanup_fd int output = -1;
    int status = 0;

    if (strchr(name, '/') != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "a credential helper is a name, not a path: %s", name);

    pid_t pid = spawn(program, server, &output, error);
    if (pid < 0)
        return -1;

    int result = collect(pid, output, &answer);
    if (result < 0) {
        error_errno(error, "%s did not answer", program);
        kill(pid, SIGKILL);
    }
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (result < 0)
        return -1;

    if (status == 0)
        return read_answer(credentials, arena, program, &answer, error);
    if (strstr(buffer_text(&answer), NOT_FOUND_ANSWER) != NULL)
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s failed; to see why, run: echo %s | %s get", program, server, program);
}
