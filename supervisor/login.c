#include "supervisor/login.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "supervisor/environment.h"
#include "supervisor/launch.h"
#include "supervisor/network/outbound.h"

#define PROFILE "/etc/profile"
#define MAX_LOGIN_MS 5000
#define MAX_ENVIRONMENT MIB

/*
 * A second shell starts with what the first exported and holds still while we read it from /proc.
 * That takes no `env` in the image and no parsing, and whatever the profile prints is harmless.
 * Any shell will do for the second, and sh is often much quicker to start than bash.
 */
#define SCRIPT ". " PROFILE "; exec \"$1\" -c 'kill -STOP $$'"

/* These describe the shell that we ran, not the image. */
static const char *const shell_variables[] = { "_=", "SHLVL=", "PWD=", "OLDPWD=" };

static int
await_stop(struct tree *shell, struct error *error)
{
    int64_t deadline_ms = clock_steady_ms() + MAX_LOGIN_MS;
    struct signalfd_siginfo ignored;
    sigset_t children;
    int status;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    cleanup_fd int signals = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0)
        return error_errno(error, "cannot wait for it");

    while (waitpid(shell->root, &status, WNOHANG | WUNTRACED) <= 0) {
        int64_t left_ms = deadline_ms - clock_steady_ms();

        if (left_ms <= 0)
            return error_set(error, ERROR_DEADLINE_EXCEEDED, "it took over %d ms", MAX_LOGIN_MS);
        outbound_wait_offline(signals, (int)left_ms);
        if (read(signals, &ignored, sizeof(ignored)) < 0 && errno != EAGAIN)
            return error_errno(error, "cannot wait for it");
    }

    if (WIFSTOPPED(status))
        return 0;
    shell->root = 0;
    return error_set(error, ERROR_ABORTED, "it ended its shell");
}

static int
capture(const struct sandbox *sandbox, const struct access *allowed, const struct strings *plain,
        struct buffer *variables, struct error *error)
{
    cleanup_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    cleanup_fd int ruleset = -1;
    struct tree shell;
    char path[32];

    if (null < 0)
        return error_errno(error, "cannot open /dev/null");
    if (sandbox->landlock_abi > 0 && (ruleset = landlock_for_login(allowed, error)) < 0)
        return -1;

    const char *second = access("/bin/sh", X_OK) == 0 ? "/bin/sh" : sandbox->shell;
    const char *const arguments[] = { sandbox->shell, "-c", (SCRIPT), sandbox->shell, second };
    const struct launch launch = {
        .arguments = arguments,
        .n_arguments = COUNT(arguments),
        .environment = *plain,
        .workdir = "/",
        .streams = { null, null, null },
        .ruleset = ruleset,
    };
    if (launch_start(sandbox, &launch, &shell, error) < 0)
        return -1;

    (void)snprintf(path, sizeof(path), "/proc/%d/environ", shell.root);
    int result = await_stop(&shell, error);
    if (result == 0)
        result = file_read(AT_FDCWD, path, MAX_ENVIRONMENT, variables, error);

    tree_kill(&shell);
    return result;
}

static bool
is_shell_variable(const char *variable)
{
    for (size_t i = 0; i < COUNT(shell_variables); i++) {
        if (text_after(variable, shell_variables[i]) != NULL)
            return true;
    }
    return false;
}

struct strings
login_environment(const struct sandbox *sandbox, const struct access *allowed,
                  const struct strings *plain, struct arena *arena)
{
    cleanup_buffer struct buffer variables = { 0 };
    struct strings login = { 0 };
    struct error error;

    if (sandbox->shell == NULL || access(PROFILE, R_OK) < 0)
        return *plain;
    if (capture(sandbox, allowed, plain, &variables, &error) < 0) {
        log_warn("commands go without what " PROFILE " sets: %s", error.message);
        return *plain;
    }

    const char *text = arena_copy(arena, variables.data, variables.size);
    for (size_t at = 0; at < variables.size; at += strlen(text + at) + 1) {
        if (!is_shell_variable(text + at))
            strings_add(&login, arena, text + at);
    }

    const char *path = environment_get(&login, "PATH");
    if (path != NULL)
        environment_add(&login, arena, "PATH",
                        environment_join_paths(arena, environment_get(plain, "PATH"), path));
    return environment_merge(arena, plain, login.items, login.count);
}
