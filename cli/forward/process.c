/* Where a forward runs: in this process, or in one of its own. */
#include <fcntl.h>

#include "base/file.h"
#include "base/host.h"
#include "cli/forward/record.h"
#include "cli/interrupt.h"
#include "cli/output.h"

/* In a detached process: where it tells its parent how the start went, until it has. */
static int report = -1;

static void
announce(struct context *context, const struct forward *forward, const char *how_to_stop)
{
    output_done(stderr, "Forwarding %s to port %u of sandbox %s",
                host_with_port(&context->arena, forward->address, forward->port),
                forward->target.port, forward->target.sandbox);
    output_line(stderr, STYLE_DIM, "  Stop with: %s", how_to_stop);
}

static int
serving_here(struct context *context, const struct forward *forward, struct error *error)
{
    if (record_add(context, forward, error) < 0)
        return -1;

    announce(context, forward, "Ctrl-C");
    return 0;
}

int
forward_serve(struct context *context, struct forward *forward, struct error *error)
{
    return forward_relay(context, forward, serving_here, error);
}

static void
tell_parent(const struct error *outcome)
{
    (void)file_write_all(report, outcome, sizeof *outcome);
    close_fd(&report);
}

static int
serving_detached(struct context *context, const struct forward *forward, struct error *error)
{
    if (record_add(context, forward, error) < 0)
        return -1;

    tell_parent(&(struct error){ .code = ERROR_NONE });
    return 0;
}

/* It keeps nothing of the caller's: whoever waits for a pipe or a lock would wait for us. */
static int
leave_caller(int listener, struct error *error)
{
    int null = open("/dev/null", O_RDWR);
    int last_kept = MAX(listener, report);

    if (null < 0 || setsid() < 0 || chdir("/") < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0)
        return error_errno(error, "cannot go to the background");

    for (int fd = STDERR_FILENO + 1; fd < last_kept; fd++) {
        if (fd != listener && fd != report)
            close(fd);
    }
    closefrom(last_kept + 1);
    return 0;
}

static _Noreturn void
run_detached(struct context *context, const struct forward *forward)
{
    struct error error;

    interrupt_undefer();
    if (leave_caller(forward->listener, &error) == 0)
        forward_relay(context, forward, serving_detached, &error);
    tell_parent(&error);
    _exit(EXIT_FAILURE);
}

int
forward_detach(struct context *context, struct forward *forward, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");
    cleanup_fd int news = ends[0];
    report = ends[1];

    /* Two processes cannot share a connection. Each makes its own when it needs one. */
    connection_close(take_pointer(&context->connection));
    pid_t child = fork();
    if (child == 0)
        run_detached(context, forward);

    close_fd(&report);
    forward_close(forward);
    if (child < 0)
        return error_errno(error, "cannot start a process");
    if (TEMP_FAILURE_RETRY(read(news, error, sizeof *error)) != sizeof *error)
        return error_set(error, ERROR_ABORTED, "the forward's process ended at its start");
    if (error->code != ERROR_NONE)
        return -1;

    announce(context, forward,
             arena_printf(&context->arena, "%s forward stop %u", output_program(), forward->port));
    return 0;
}
