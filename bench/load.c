/*
 * Has CALLERS processes run `true` ROUNDS times each: in SANDBOX, each over a connection of its
 * own to the active gateway, or with no SANDBOX on this machine. Prints the seconds from when all
 * are ready until all are done, and then the processor time that they took themselves.
 */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#include "base/log.h"
#include "base/number.h"
#include "cli/context.h"

struct caller {
    struct context context;
    const char *sandbox;
};

static double
seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void
await_success(void)
{
    int status;

    if (wait(&status) < 0 || status != 0)
        log_fatal("a process has failed");
}

static void
spawn_true(void)
{
    char *arguments[] = { (char[]){ "true" }, NULL };

    if (posix_spawn(NULL, "/bin/true", NULL, NULL, arguments, arguments + 1) != 0)
        log_fatal("cannot start /bin/true");
    await_success();
}

static void
exec_true(struct caller *caller)
{
    cleanup_arena struct arena arena = { 0 };
    WorkspaceSelector scope = WORKSPACE_SELECTOR__INIT;
    ExecSandboxRequest request = EXEC_SANDBOX_REQUEST__INIT;
    struct error error;

    scope.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
    scope.workspace = "default";
    request.workspace_scope = &scope;
    request.sandbox = caller->sandbox;
    request.command = (const char *[]){ "true" };
    request.n_command = 1;

    cleanup_call struct call *call =
        context_start(&caller->context, OPENSHELL(ExecSandbox, exec_sandbox_event), &request,
                      CONTEXT_QUICK_MS, &error);
    const ExecSandboxEvent *event = call == NULL ? NULL : call_finish(call, &arena, &error);

    if (event == NULL)
        log_fatal("%s", error.message);
    if (event->payload_case != EXEC_SANDBOX_EVENT__PAYLOAD_EXIT || event->exit->exit_code != 0)
        log_fatal("`true` has failed");
}

static void
run_true(struct caller *caller)
{
    if (caller->sandbox == NULL)
        spawn_true();
    else
        exec_true(caller);
}

/* Returns once every process has closed the pipe's other end. */
static void
await_close(const int ends[2])
{
    char nothing;

    close(ends[1]);
    if (read(ends[0], &nothing, 1) != 0)
        log_fatal("cannot wait for the other processes");
}

/* A first round connects, and is not timed. */
static void
call_repeatedly(const char *sandbox, uint64_t rounds, const int ready[2], int report)
{
    struct caller caller = { .sandbox = sandbox };

    run_true(&caller);
    await_close(ready);

    double started = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    while (rounds-- > 0)
        run_true(&caller);

    double spent = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - started;
    _exit(write(report, &spent, sizeof spent) == sizeof spent ? EXIT_SUCCESS : EXIT_FAILURE);
}

int
main(int argc, char **argv)
{
    uint64_t callers, rounds;
    int ready[2], reports[2];
    struct error error;

    if (argc < 3 || argc > 4)
        log_fatal("usage: bench-load CALLERS ROUNDS [SANDBOX]");
    if (number_parse(argv[1], 1, 1024, &callers, &error) < 0 ||
        number_parse(argv[2], 1, UINT32_MAX, &rounds, &error) < 0)
        log_fatal("%s", error.message);
    if (pipe2(ready, O_CLOEXEC) < 0 || pipe2(reports, O_CLOEXEC) < 0)
        log_fatal("cannot make a pipe");

    for (uint64_t i = 0; i < callers; i++) {
        pid_t pid = fork();

        if (pid < 0)
            log_fatal("cannot start a caller");
        if (pid == 0)
            call_repeatedly(argv[3], rounds, ready, reports[1]);
    }
    close(reports[1]);
    await_close(ready);

    double started = seconds_on(CLOCK_MONOTONIC), spent = 0;
    for (uint64_t i = 0; i < callers; i++) {
        double share;

        if (read(reports[0], &share, sizeof share) != sizeof share)
            log_fatal("a caller has failed");
        spent += share;
    }
    (void)printf("%g %g\n", seconds_on(CLOCK_MONOTONIC) - started, spent);

    for (uint64_t i = 0; i < callers; i++)
        await_success();
    return EXIT_SUCCESS;
}
