#include "supervisor/launch.h"

#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "supervisor/environment.h"
#include "supervisor/files.h"
#include "supervisor/landlock.h"
#include "supervisor/oom.h"
#include "supervisor/spawner.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define MAX_NAME_SHOWN 512

/* Room in front of a command for: SHELL -c "$@" SHELL */
#define SHELL_WORDS 4

/* Bash's. Those that a program of the same name can stand in for get here only without it. */
static const char *const builtins[] = {
    ".",      ":",       "[",         "alias",    "bg",       "bind",    "break",    "builtin",
    "caller", "cd",      "command",   "compgen",  "complete", "compopt", "continue", "declare",
    "dirs",   "disown",  "echo",      "enable",   "eval",     "exec",    "exit",     "export",
    "false",  "fc",      "fg",        "getopts",  "hash",     "help",    "history",  "jobs",
    "kill",   "let",     "local",     "logout",   "mapfile",  "popd",    "printf",   "pushd",
    "pwd",    "read",    "readarray", "readonly", "return",   "set",     "shift",    "shopt",
    "source", "suspend", "test",      "times",    "trap",     "true",    "type",     "typeset",
    "ulimit", "umask",   "unalias",   "unset",    "wait",
};

enum step {
    STEP_PREPARE,
    STEP_ENTER_WORKDIR,
    STEP_EXECUTE,
};

/* All is made ready for the child, which cannot allocate, and it leaves its failure here. */
struct child {
    const struct launch *launch;
    const char *shell;
    struct rlimit tasks;
    struct strings programs; /* the paths to try */
    const char **arguments;  /* ends with NULL, and has SHELL_WORDS of room in front */

    enum step step;
    int error;
};

static bool
is_builtin(const char *name)
{
    for (size_t i = 0; i < COUNT(builtins); i++) {
        if (text_equal(name, builtins[i]))
            return true;
    }
    return false;
}

static int
prepare_process(const struct child *child)
{
    static const sigset_t no_signals;
    const struct launch *launch = child->launch;

    for (int fd = 0; fd < (int)COUNT(launch->streams); fd++) {
        if (dup2(launch->streams[fd], fd) < 0)
            return -1;
    }
    if (setsid() < 0 || (launch->terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
        return -1;
    if (launch->ruleset >= 0 && landlock_enter(launch->ruleset) < 0)
        return -1;

    /* Set here and not on the supervisor, which can then still start a `kill` for a fork bomb. */
    if (child->tasks.rlim_max > 0 && setrlimit(RLIMIT_NPROC, &child->tasks) < 0 && errno != EPERM)
        return -1;
    return sigprocmask(SIG_SETMASK, &no_signals, NULL);
}

static void
execute(const struct child *child, const char *program, const char **arguments)
{
    execve(program, (char *const *)arguments, (char *const *)child->launch->environment.items);
}

/* Returns the errno that best says why nothing ran. */
static int
execute_first_found(struct child *child)
{
    const char **arguments = child->arguments;
    int cause = ENOENT;

    for (size_t i = 0; i < child->programs.count; i++) {
        const char *program = child->programs.items[i];

        execute(child, program, arguments);
        int failure = errno;

        if (failure == ENOEXEC && child->shell != NULL) {
            arguments[-1] = child->shell;
            arguments[0] = program;
            execute(child, child->shell, arguments - 1);
            return errno;
        }
        if (failure != ENOENT && failure != ENOTDIR && failure != EACCES)
            return failure;

        /* A folder of the PATH that is closed to us holds no program that we could speak of. */
        if (failure == EACCES && (child->programs.count == 1 || access(program, F_OK) == 0))
            cause = EACCES;
    }

    if (cause == ENOENT && child->shell != NULL && is_builtin(arguments[0])) {
        arguments[-4] = arguments[-1] = child->shell;
        arguments[-3] = "-c";
        arguments[-2] = "\"$@\"";
        execute(child, child->shell, arguments - SHELL_WORDS);
    }
    return cause;
}

static int
run_child(void *context)
{
    struct child *child = context;

    /* We have our score. The supervisor gets its own back before exec starts to take memory. */
    oom_prefer_children(false);

    if (prepare_process(child) == 0) {
        child->step = STEP_ENTER_WORKDIR;
        if (chdir(child->launch->workdir) == 0)
            child->step = STEP_EXECUTE;
    }

    child->error = child->step == STEP_EXECUTE ? execute_first_found(child) : errno;
    if (child->step == STEP_EXECUTE && child->error == ENOENT)
        return STATUS_NOT_FOUND;
    return STATUS_CANNOT_RUN;
}

/* With no execve to close the supervisor's descriptors, this does. */
static int
run_files(void *context)
{
    const struct child *child = context;

    if (prepare_process(child) < 0 || close_range(STDERR_FILENO + 1, ~0U, 0) < 0 ||
        chdir(child->launch->workdir) < 0)
        return STATUS_CANNOT_RUN;
    return files_run(child->launch->files);
}

static struct strings
list_programs(const struct launch *launch, struct arena *arena)
{
    const char *name = launch->arguments[0];
    const char *folder = environment_get(&launch->environment, "PATH");
    struct strings programs = { 0 };

    if (strchr(name, '/') != NULL || text_empty(name) || folder == NULL) {
        strings_add(&programs, arena, name);
        return programs;
    }
    if (strlen(name) > NAME_MAX)
        return programs;

    for (const char *end = folder; *end != '\0' || programs.count == 0; folder = end + 1) {
        end = strchrnul(folder, ':');
        strings_add(&programs, arena,
                    arena_printf(arena, "%.*s%s%s", (int)(end - folder), folder,
                                 end == folder ? "./" : "/", name));
    }
    return programs;
}

void
launch_tell(int fd, const char *format, ...)
{
    char line[2 * KIB];
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *message = xvasprintf(format, arguments);
    va_end(arguments);

    text_escape(line, sizeof(line), message);
    dprintf(fd, "nacre: %s\n", line);
}

/* The kernel gives ENOENT for a program that is there, too, when its interpreter is not. */
static const char *
explain_missing(const struct child *child)
{
    for (size_t i = 0; i < child->programs.count; i++) {
        const char *program = child->programs.items[i];
        cleanup_free char *path =
            xasprintf("%s/%s", program[0] == '/' ? "" : child->launch->workdir, program);

        if (!text_empty(program) && access(path, F_OK) == 0)
            return "its interpreter was not found; check its #! line and its line endings";
    }
    return strchr(child->launch->arguments[0], '/') ? strerror(ENOENT) : "command not found";
}

static void
explain(const struct child *child)
{
    const struct launch *launch = child->launch;
    const char *name = launch->arguments[0];
    const char *cause = strerror(child->error);
    int fd = launch->streams[STDERR_FILENO];

    if (child->step == STEP_ENTER_WORKDIR) {
        launch_tell(fd, "cannot enter the working folder %.*s: %s", MAX_NAME_SHOWN, launch->workdir,
                    cause);
        return;
    }

    if (child->error == ENOENT)
        cause = explain_missing(child);
    if (child->error == E2BIG)
        cause = "Argument list too long; the kernel's limit is 128 KiB for one argument or "
                "variable and usually 2 MiB for all, so send large data on stdin";
    launch_tell(fd, "%.*s: %s", MAX_NAME_SHOWN, name, cause);
}

int
launch_start(const struct sandbox *sandbox, const struct launch *launch, struct tree *tree,
             struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char **words = arena_alloc(&arena, SHELL_WORDS + launch->n_arguments + 1, sizeof(*words));
    struct child child = {
        .launch = launch,
        .shell = sandbox->shell,
        .tasks = { sandbox->max_tasks, sandbox->max_tasks },
        .programs = list_programs(launch, &arena),
        .arguments = words + SHELL_WORDS,
    };

    memcpy(child.arguments, launch->arguments, launch->n_arguments * sizeof(*words));
    if (tree_begin(tree, error) < 0)
        return -1;

    oom_prefer_children(true);
    tree->root =
        launch->files != NULL ? spawner_fork(run_files, &child) : spawner_vfork(run_child, &child);
    oom_prefer_children(false);

    if (tree->root < 0 && errno == EAGAIN)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the sandbox has as many processes as it may; wait for some to end, or "
                         "stop and start it");
    if (tree->root < 0)
        return error_errno(error, "cannot start a process");

    if (child.error != 0)
        explain(&child);
    return 0;
}
