#include "gateway/sandbox/command.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "gateway/loop.h"
#include "gateway/sandbox/lender.h"

#define DEFAULT_PIPE_SIZE (64 * KIB)
#define BUSY_PIPE_SIZE (256 * KIB)

/* Holds a whole batch of files, so that one end fills it while the other works on the last. */
#define BATCH_PIPE_SIZE MIB

struct pipe_end {
    struct command *command;
    int fd; /* -1 once closed */
    struct poller *poller;
    bool enlarged;
    size_t owed; /* after the exit: how much of what the command wrote is still unread */
};

struct command {
    struct link_stream stream;
    struct pipe_end pipes[3];
    bool moves_files;
    struct lender *lender; /* made for the first large piece of a file */

    struct slice input[2]; /* not yet written */
    bool input_ends;
    bool input_is_held; /* by the supervisor, which must be told of its end */
    bool paused;
    bool exited;
    Link__Exit exit;
    struct timer *ending; /* reports the end on a turn of its own, after the last output */

    const struct command_events *events;
    void *context;
};

static void pipe_ready(void *context, int events);

static void
close_pipe(struct pipe_end *pipe)
{
    poller_free(take_pointer(&pipe->poller));
    close_fd(&pipe->fd);
}

/* Makes the poller on first need: most commands never use their stdin. */
static void
want(struct pipe_end *pipe, int events)
{
    if (pipe->fd >= 0 && pipe->poller == NULL && events != 0)
        pipe->poller = poller_new(pipe->fd, pipe_ready, pipe);
    if (pipe->poller != NULL)
        poller_want(pipe->poller, events);
}

/* Pipe memory is rationed for each user, so only a pipe that fills up gets more. */
static void
enlarge_if_busy(struct pipe_end *pipe, size_t moved)
{
    if (moved >= DEFAULT_PIPE_SIZE && !pipe->enlarged) {
        pipe->enlarged = true;
        (void)fcntl(pipe->fd, F_SETPIPE_SZ,
                    (int)(pipe->command->moves_files ? BATCH_PIPE_SIZE : BUSY_PIPE_SIZE));
    }
}

static void
watch_output(struct command *command)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        want(&command->pipes[fd], command->paused ? 0 : POLLER_READ);
}

static size_t
input_left(const struct command *command)
{
    return command->input[0].size + command->input[1].size;
}

static ssize_t
write_some(struct command *command, int fd)
{
    const struct slice *input = command->input;
    const struct iovec parts[] = {
        { (void *)input[0].data, input[0].size },
        { (void *)input[1].data, input[1].size },
    };

    if (command->moves_files && command->lender == NULL && input[1].size > DEFAULT_PIPE_SIZE)
        command->lender = lender_new(BATCH_PIPE_SIZE);
    if (command->lender == NULL || input[1].size == 0)
        return writev(fd, parts, COUNT(parts));

    ssize_t head = input[0].size == 0 ? 0 : writev(fd, parts, 1);
    if (head < 0 || (size_t)head < input[0].size)
        return head;

    ssize_t tail = lender_write(command->lender, fd, input[1]);
    return tail < 0 && head == 0 ? -1 : head + MAX(tail, 0);
}

static void
write_input(struct command *command)
{
    struct pipe_end *pipe = &command->pipes[STDIN_FILENO];
    struct slice *input = command->input;
    ssize_t written = write_some(command, pipe->fd);

    if (written < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    size_t taken = written < 0 ? input_left(command) : (size_t)written;
    enlarge_if_busy(pipe, taken);
    for (size_t i = 0; i < COUNT(command->input) && taken > 0; i++) {
        size_t part = MIN(taken, input[i].size);

        if (part > 0)
            input[i] = (struct slice){ input[i].data + part, input[i].size - part };
        taken -= part;
    }
    if (input_left(command) > 0)
        return;

    want(pipe, 0);
    if (command->input_ends)
        command_end_input(command);
    command->events->input_taken(command->context);
}

static bool
is_drained(const struct command *command)
{
    return command->exited && command->pipes[STDOUT_FILENO].fd < 0 &&
           command->pipes[STDERR_FILENO].fd < 0;
}

static void
report_exit(void *context)
{
    struct command *command = context;

    command->events->ended(command->context, &command->exit, NULL);
}

static void
read_output(struct command *command, struct pipe_end *pipe)
{
    static uint8_t bytes[BUSY_PIPE_SIZE];
    size_t wanted = command->exited ? MIN(pipe->owed, sizeof(bytes)) : sizeof(bytes);
    ssize_t got = read(pipe->fd, bytes, wanted);

    /* After the exit, an empty pipe means that a process inside has read what we were owed. */
    if (got < 0 && (errno == EINTR || (errno == EAGAIN && !command->exited)))
        return;

    size_t size = got < 0 ? 0 : (size_t)got;
    enlarge_if_busy(pipe, size);
    pipe->owed -= MIN(pipe->owed, size);
    if (size == 0 || (command->exited && pipe->owed == 0))
        close_pipe(pipe);

    if (is_drained(command)) {
        command->ending = timer_new(report_exit, command);
        timer_start(command->ending, 0);
    }
    if (size > 0)
        command->events->output(command->context, (int)(pipe - command->pipes),
                                (struct slice){ bytes, size });
}

static void
pipe_ready(void *context, UNUSED int events)
{
    struct pipe_end *pipe = context;

    if (pipe == &pipe->command->pipes[STDIN_FILENO])
        write_input(pipe->command);
    else
        read_output(pipe->command, pipe);
}

/* What is in the pipes now is the command's. What a background process adds is not waited for. */
static void
hear_exit(struct command *command, const Link__Exit *exit)
{
    command->exited = true;
    command->exit = (Link__Exit)LINK__EXIT__INIT;
    command->exit.code = exit->code;
    command->exit.timed_out = exit->timed_out;

    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        struct pipe_end *pipe = &command->pipes[fd];
        int waiting = 0;

        if (pipe->fd >= 0 && ioctl(pipe->fd, FIONREAD, &waiting) == 0 && waiting > 0)
            pipe->owed = (size_t)waiting;
        else
            close_pipe(pipe);
    }
    if (is_drained(command))
        report_exit(command);
}

static void
received(struct link_stream *stream, const Link__Up *up, UNUSED struct frame_fds *fds)
{
    struct command *command = CONTAINER_OF(stream, struct command, stream);
    struct error error;

    if (command->exited)
        return;

    if (up->body_case == LINK__UP__BODY_EXIT) {
        hear_exit(command, up->exit);
        return;
    }

    if (up->body_case == LINK__UP__BODY_FAILURE)
        link_read_failure(up->failure, &error);
    else
        error_set(&error, ERROR_INTERNAL, "the supervisor sent message %d out of turn",
                  up->body_case);
    command->events->ended(command->context, NULL, &error);
}

static void
lost(struct link_stream *stream, const struct error *error)
{
    struct command *command = CONTAINER_OF(stream, struct command, stream);

    /* A supervisor that loses its link empties the pipes, even of a command that has exited. */
    if (!is_drained(command))
        command->events->ended(command->context, NULL, error);
}

/* Our ends are never shared, so nothing inside can make them block. */
static int
make_pipes(struct command *command, struct frame_fds *theirs, struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(error, "cannot make a pipe for the command");

        command->pipes[fd].fd = ends[fd == STDIN_FILENO ? 1 : 0];
        theirs->fd[theirs->count++] = ends[fd == STDIN_FILENO ? 0 : 1];
        if (fchmod(ends[0], 0666) < 0)
            return error_errno(error, "cannot share a pipe with the command");
    }
    return 0;
}

struct command *
command_start(struct link *link, Link__Down *request, const struct command_events *events,
              void *context, struct error *error)
{
    cleanup_frame_fds struct frame_fds theirs = { 0 };
    struct command *command = xmalloc(sizeof(*command));

    *command = (struct command){
        .stream = { .received = received, .lost = lost },
        .input_is_held = request->body_case == LINK__DOWN__BODY_EXEC && request->exec->hold_input,
        .moves_files = request->body_case == LINK__DOWN__BODY_FILES,
        .events = events,
        .context = context,
    };
    for (size_t i = 0; i < COUNT(command->pipes); i++)
        command->pipes[i] = (struct pipe_end){ .command = command, .fd = -1 };

    if (make_pipes(command, &theirs, error) < 0 ||
        link_open_stream(link, &command->stream, request, &theirs, error) < 0) {
        command_free(command);
        return NULL;
    }

    watch_output(command);
    return command;
}

void
command_write(struct command *command, struct slice bytes)
{
    command_write_both(command, bytes, (struct slice){ 0 });
}

void
command_write_both(struct command *command, struct slice first, struct slice second)
{
    command->input[0] = first;
    command->input[1] = second;
    want(&command->pipes[STDIN_FILENO], POLLER_WRITE);
}

void
command_end_input(struct command *command)
{
    Link__EndInput end = LINK__END_INPUT__INIT;
    Link__Down down = LINK__DOWN__INIT;

    command->input_ends = true;
    if (input_left(command) > 0)
        return;

    close_pipe(&command->pipes[STDIN_FILENO]);
    down.body_case = LINK__DOWN__BODY_END_INPUT;
    down.end_input = &end;
    if (command->input_is_held)
        link_send(&command->stream, &down);
}

void
command_pause_output(struct command *command, bool paused)
{
    command->paused = paused;
    watch_output(command);
}

void
command_resize(struct command *command, uint32_t columns, uint32_t rows)
{
    Link__Resize resize = LINK__RESIZE__INIT;
    Link__Down down = LINK__DOWN__INIT;

    resize.columns = columns;
    resize.rows = rows;
    down.body_case = LINK__DOWN__BODY_RESIZE;
    down.resize = &resize;
    link_send(&command->stream, &down);
}

void
command_free(struct command *command)
{
    if (command == NULL)
        return;

    link_close_stream(&command->stream);
    for (size_t i = 0; i < COUNT(command->pipes); i++)
        close_pipe(&command->pipes[i]);
    timer_free(command->ending);
    lender_free(command->lender);
    free(command);
}
