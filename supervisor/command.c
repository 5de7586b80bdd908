#include "supervisor/command.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "supervisor/attachment.h"
#include "supervisor/drain.h"
#include "supervisor/environment.h"
#include "supervisor/launch.h"
#include "supervisor/loop.h"
#include "supervisor/oom.h"
#include "supervisor/terminal.h"

#define MAX_COMMANDS 1024
#define MAX_REAPED_AT_ONCE 256
#define STATUS_TIMED_OUT 124
#define STATUS_REFUSED 126
#define STATUS_SIGNALLED 128

struct command {
    TAILQ_ENTRY(command) entry;
    uint64_t stream;
    struct tree tree;
    struct timer timeout;
    uint64_t time_left_ms; /* while the timeout is paused; else 0 */
    uint64_t oom_kills_before;
    Link__Exit exit;
    bool moves_files;

    /*
     * Either a terminal, or read ends of our own for stdout and stderr. We leave those unread until
     * Release: they are there so that not even the gateway's death breaks the pipes.
     */
    struct terminal *terminal;
    int output;
    int errors;

    /* A write end, which keeps stderr from ending before we have said why the command did. */
    int last_words;
    int held_input; /* a write end of stdin, until EndInput */
};

static void reap_more(struct timer *);

static const struct sandbox *sandbox;
static void (*report_exit)(uint64_t stream, Link__Exit *);
static int own_descriptors = -1;
static struct timer reaping = { .due = reap_more };

static TAILQ_HEAD(, command) commands = TAILQ_HEAD_INITIALIZER(commands);
static struct frame_fds held_main_pipes;
static size_t n_commands;

int
commands_open(const struct sandbox *configured, void (*exited)(uint64_t, Link__Exit *),
              struct error *error)
{
    sandbox = configured;
    report_exit = exited;
    own_descriptors = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return own_descriptors < 0 ? error_errno(error, "cannot open /proc/self/fd") : 0;
}

/* Opening a pipe by name gives whichever end is asked for. */
static int
reopen_pipe(int fd, int direction)
{
    char name[16];

    (void)snprintf(name, sizeof(name), "%d", fd);
    return openat(own_descriptors, name, direction | O_NONBLOCK | O_CLOEXEC);
}

static struct command *
find_stream(uint64_t stream)
{
    struct command *command;

    TAILQ_FOREACH(command, &commands, entry) {
        if (command->stream == stream)
            break;
    }
    return command;
}

static void
time_out(struct timer *timer)
{
    struct command *command = CONTAINER_OF(timer, struct command, timeout);

    command->exit.timed_out = true;
    tree_kill(&command->tree);
}

static struct launch
describe_launch(const Link__Exec *exec, struct arena *arena)
{
    struct strings changes = { 0 };
    struct launch launch = {
        .arguments = exec->command,
        .n_arguments = exec->n_command,
        .environment = exec->no_login ? sandbox->plain_environment : sandbox->environment,
        .workdir = sandbox->workdir,
        .terminal = exec->terminal != NULL,
        .ruleset = -1,
    };

    if (exec->in_shell && sandbox->shell != NULL) {
        const char **words = arena_copy(arena, exec->command, exec->n_command * sizeof(*words));

        words[0] = sandbox->shell;
        launch.arguments = words;
    }
    if (!text_empty(exec->workdir)) {
        launch.workdir = exec->workdir[0] == '/'
                             ? exec->workdir
                             : arena_printf(arena, "%s/%s", sandbox->workdir, exec->workdir);
        environment_add(&changes, arena, "PWD", launch.workdir);
    }
    if (launch.terminal && text_equal(environment_get(&launch.environment, "TERM"), "dumb"))
        environment_add(&changes, arena, "TERM", "xterm-256color");
    for (size_t i = 0; i < exec->n_environment; i++)
        strings_add(&changes, arena, exec->environment[i]);

    if (changes.count > 0)
        launch.environment =
            environment_merge(arena, &launch.environment, changes.items, changes.count);
    return launch;
}

/* The command's streams are `streams`, unless it has a terminal, which this takes. */
static struct command *
start(uint64_t stream, const Link__Exec *exec, const Link__Files *files, const int streams[3],
      struct terminal *terminal, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct launch launch = describe_launch(exec, &arena);
    struct tree tree;

    launch.files = files;
    for (size_t i = 0; i < COUNT(launch.streams); i++)
        launch.streams[i] = terminal != NULL ? terminal_device(terminal) : streams[i];

    if (launch_start(sandbox, &launch, &tree, error) < 0) {
        if (terminal != NULL)
            terminal_close(terminal);
        return NULL;
    }

    struct command *command = xmalloc(sizeof(*command));
    *command = (struct command){
        .stream = stream,
        .tree = tree,
        .timeout = { .due = time_out },
        .oom_kills_before = oom_kills(),
        .exit = LINK__EXIT__INIT,
        .moves_files = files != NULL,
        .terminal = terminal,
        .output = -1,
        .errors = -1,
        .last_words = -1,
        .held_input = -1,
    };
    TAILQ_INSERT_HEAD(&commands, command, entry);
    n_commands++;

    if (exec->timeout_ms > 0)
        timer_start(&command->timeout, exec->timeout_ms);
    return command;
}

static int
admit(const Link__Exec *exec, struct error *error)
{
    if (exec->n_command == 0)
        return error_invalid(error, "command", "must not be empty");
    if (n_commands >= MAX_COMMANDS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the sandbox is running %d commands, which is its limit", MAX_COMMANDS);
    return 0;
}

static int
start_on_pipes(uint64_t stream, const Link__Exec *exec, const Link__Files *files,
               struct frame_fds *pipes, struct error *error)
{
    struct terminal *terminal = NULL;

    if (find_stream(stream) != NULL || pipes->count != 3)
        return error_set(error, ERROR_INVALID_ARGUMENT, "Exec needs a new stream and three pipes");
    if (admit(exec, error) < 0)
        return -1;

    cleanup_fd int held = exec->hold_input ? reopen_pipe(pipes->fd[STDIN_FILENO], O_WRONLY) : -1;
    if (exec->hold_input && held < 0)
        return error_errno(error, "cannot hold the command's stdin");

    if (exec->terminal != NULL) {
        terminal = terminal_open(exec->terminal, take_fd(&pipes->fd[STDIN_FILENO]),
                                 take_fd(&pipes->fd[STDOUT_FILENO]), error);
        if (terminal == NULL)
            return -1;
    }

    struct command *command = start(stream, exec, files, pipes->fd, terminal, error);
    if (command == NULL)
        return -1;
    command->held_input = take_fd(&held);

    /* Left until now, when the command is busy loading and the caller loses no time by it. */
    if (terminal == NULL) {
        command->output = reopen_pipe(pipes->fd[STDOUT_FILENO], O_RDONLY);
        command->errors = reopen_pipe(pipes->fd[STDERR_FILENO], O_RDONLY);
        command->last_words = take_fd(&pipes->fd[STDERR_FILENO]);
    }
    return 0;
}

int
command_start(uint64_t stream, const Link__Exec *exec, struct frame_fds *pipes, struct error *error)
{
    return start_on_pipes(stream, exec, NULL, pipes, error);
}

int
command_start_files(uint64_t stream, const Link__Files *files, struct frame_fds *pipes,
                    struct error *error)
{
    static const char *name[] = { "nacre-files" };
    Link__Exec exec = LINK__EXEC__INIT;

    exec.command = name;
    exec.n_command = COUNT(name);
    return start_on_pipes(stream, &exec, files, pipes, error);
}

int
command_start_main(const Link__Exec *exec, struct error *error)
{
    cleanup_frame_fds struct frame_fds pipes = { 0 };

    if (attachments_open(&pipes, report_exit, error) < 0)
        return -1;
    return start_on_pipes(MAIN_STREAM, exec, NULL, &pipes, error);
}

int
command_hold_main(struct error *error)
{
    return attachments_open(&held_main_pipes, report_exit, error);
}

bool
command_main_is_held(void)
{
    return held_main_pipes.count > 0;
}

void
command_release_main(const Link__Exec *exec)
{
    cleanup_frame_fds struct frame_fds pipes = held_main_pipes;
    Link__Exit exit = LINK__EXIT__INIT;
    bool refused = !text_empty(exec->refusal);
    struct error error;

    held_main_pipes.count = 0;
    if (pipes.count == 0 ||
        (!refused && start_on_pipes(MAIN_STREAM, exec, NULL, &pipes, &error) == 0))
        return;

    launch_tell(pipes.fd[STDERR_FILENO], "%s", refused ? exec->refusal : error.message);
    exit.code = STATUS_REFUSED;
    attachments_hear_exit(&exit);
}

void
command_resize(uint64_t stream, const Link__Resize *size)
{
    struct command *command = find_stream(stream);

    if (command != NULL && command->terminal != NULL)
        terminal_resize(command->terminal, size);
}

void
command_signal(uint64_t stream, uint32_t number)
{
    struct command *command = find_stream(stream);

    if (command != NULL && command->tree.root > 0 && number < NSIG)
        kill(-command->tree.root, (int)number);
}

void
command_end_input(uint64_t stream)
{
    struct command *command = find_stream(stream);

    if (command != NULL)
        close_fd(&command->held_input);
}

static void
release(struct command *command)
{
    if (command->stream == MAIN_STREAM)
        return;

    /* Our own command has no children, and a half-written file to remove. */
    if (command->tree.root > 0 && command->moves_files)
        kill(command->tree.root, SIGTERM);
    else if (command->tree.root > 0)
        tree_kill(&command->tree);
    if (command->terminal != NULL)
        terminal_close(command->terminal);
    close_fd(&command->last_words);
    close_fd(&command->held_input);
    drain(command->output);
    drain(command->errors);

    timer_stop(&command->timeout);
    TAILQ_REMOVE(&commands, command, entry);
    n_commands--;
    free(command);
}

void
command_release(uint64_t stream)
{
    struct command *command = find_stream(stream);

    if (command != NULL)
        release(command);
}

void
commands_release_all(void)
{
    struct command *command, *next;

    TAILQ_FOREACH_SAFE(command, &commands, entry, next)
        release(command);
}

void
commands_pause_timeouts(bool paused)
{
    struct command *command;

    TAILQ_FOREACH(command, &commands, entry) {
        if (paused && command->timeout.running) {
            int64_t left_ms = command->timeout.deadline_ms - clock_steady_ms();

            command->time_left_ms = (uint64_t)MAX(left_ms, 1);
            timer_stop(&command->timeout);
        } else if (!paused && command->time_left_ms > 0 && command->tree.root > 0) {
            timer_start(&command->timeout, command->time_left_ms);
            command->time_left_ms = 0;
        }
    }
}

static void
tell_out_of_memory(const struct command *command)
{
    int stream =
        command->terminal != NULL ? terminal_device(command->terminal) : command->last_words;

    /* Opened anew so that it does not block: the stream may be full. */
    cleanup_fd int fd = reopen_pipe(stream, O_WRONLY | O_NOCTTY);
    launch_tell(fd, "killed: the sandbox ran out of memory; use less, or raise its --memory limit");
}

static void
output_flushed(void *context)
{
    struct command *command = context;

    if (command->terminal != NULL)
        terminal_close(take_pointer(&command->terminal));

    if (command->stream == MAIN_STREAM)
        attachments_hear_exit(&command->exit);
    else
        report_exit(command->stream, &command->exit);
}

static void
finish(struct command *command, int status)
{
    Link__Exit *exit = &command->exit;

    command->tree.root = 0;
    timer_stop(&command->timeout);

    exit->code = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    if (exit->timed_out)
        exit->code = STATUS_TIMED_OUT;

    /* A shell whose child was killed passes the same code on. */
    if (exit->code == STATUS_SIGNALLED + SIGKILL && oom_kills() > command->oom_kills_before)
        tell_out_of_memory(command);
    close_fd(&command->last_words);

    if (command->terminal != NULL)
        terminal_finish(command->terminal, output_flushed, command);
    else
        output_flushed(command);
}

static void
reap_more(UNUSED struct timer *timer)
{
    commands_reap();
}

void
commands_reap(void)
{
    for (int i = 0; i < MAX_REAPED_AT_ONCE; i++) {
        struct command *command;
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);

        if (pid <= 0)
            return;

        /* Only a process that asked to be traced by its parent tells us of a stop. */
        if (WIFSTOPPED(status)) {
            kill(pid, SIGKILL);
            continue;
        }

        TAILQ_FOREACH(command, &commands, entry) {
            if (command->tree.root == pid)
                finish(command, status);
        }
    }

    /* Orphans can come as fast as we take them, and must not keep a timeout from its turn. */
    timer_start(&reaping, 0);
}
