#include "cli/bearer.h"

#include <spawn.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

static int
await_helper(pid_t child, int output, struct error *error)
{
    cleanup_buffer struct buffer reason = { 0 };
    int status = 0;

    while (buffer_read(&reason, output, sizeof(error->message)) > 0)
        continue;

    /* It cannot be waited for if SIGCHLD is ignored, but it fails in silence only by crashing. */
    (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (status == 0 && reason.size == 0)
        return 0;

    const char *text = reason.size == 0 ? "nacre-login ended early" : buffer_text(&reason);
    return error_set(error, ERROR_UNAUTHENTICATED, "%.*s", (int)strcspn(text, "\n"), text);
}

static int
run_helper(const char *verb, const char *gateway, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *command[] = { file_beside_program(&arena, "nacre-login", error), verb, gateway,
                              NULL };
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t child;

    if (command[0] == NULL)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");

    cleanup_fd int output = ends[0];
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int failure = posix_spawn(&child, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    errno = failure;
    if (failure != 0)
        return error_errno(error, "cannot run %s", command[0]);
    return await_helper(child, output, error);
}

int
bearer_log_in(const char *gateway, struct error *error)
{
    if (run_helper("start", gateway, error) < 0)
        return error_wrap(error, "cannot log in to gateway '%s'", gateway);
    return 0;
}

static int
renew(struct context *context, struct error *error)
{
    const char *name = context->gateway.name;
    struct error cause;

    if (run_helper("renew", name, &cause) == 0)
        return login_read(name, &context->login, &context->arena, error);
    if (!login_ends_within(&context->login, 0))
        return 0;

    return error_set(error, ERROR_UNAUTHENTICATED,
                     "your login to gateway '%s' has expired, and cannot be renewed: %.600s\n"
                     "Log in again with: openshell gateway login %s",
                     name, cause.message, name);
}

const char *
bearer_token(void *pointer, struct error *error)
{
    struct context *context = pointer;
    struct login *login = &context->login;

    if (login->access_token == NULL &&
        login_read(context->gateway.name, login, &context->arena, error) < 0)
        return NULL;
    if (login_ends_within(login, LOGIN_LEAD_SECONDS) && renew(context, error) < 0)
        return NULL;
    return login->access_token;
}
