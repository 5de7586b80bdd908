/*
 * nacre-vm starts one confined QEMU, and stays as its parent. No gateway may be there when the
 * machine ends, so it keeps the last of the console and QEMU's exit status in VM_CONSOLE.
 *
 * It is run as nacre-launcher is: its stdin is the sandbox's folder, locked until QEMU is recorded
 * there, and silence is success.
 */
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/number.h"
#include "base/options.h"
#include "base/socket.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"
#include "drivers/local/process.h"
#include "drivers/vm/keeper/initrd.h"
#include "drivers/vm/keeper/jail.h"
#include "drivers/vm/layout.h"

#define MISUSE "nacre-vm is run by openshell-gateway, which must be of the same release"

static const struct flag flags[] = {
    { .name = "qemu", .value = "PROGRAM" },
    { .name = "kernel", .value = "FOLDER" },
    { .name = "uid", .value = "N" },
    { .name = "gid", .value = "N" },
    { .name = "processors", .value = "N" },
    { .name = "memory", .value = "MIB" },
    { .name = "arguments", .value = "TEXT" },
    { .name = "image", .value = "FILE" },
    { .name = "cgroup-v1", .value = "FOLDER" },
    { .name = "cgroup-v2", .value = "FOLDER" },
    { .name = "kvm" },
    { 0 },
};

static struct arena arena;
static struct options options;

static const char *
required(const char *flag)
{
    if (!options_has(&options, flag))
        die(MISUSE);
    return options_get(&options, flag);
}

static id_t
required_id(const char *flag)
{
    struct error error;
    uint64_t id;

    if (number_parse(required(flag), 0, UINT32_MAX, &id, &error) < 0)
        die(MISUSE);
    return (id_t)id;
}

static int
listen_for_qemu(const char *name)
{
    struct error error;
    int listener = socket_listen(STDIN_FILENO, name, &error);

    if (listener < 0)
        die("%s", error.message);
    must(fcntl(listener, F_SETFD, 0), "pass on %s", name);
    return listener;
}

static int
open_for_qemu(const char *path, int access)
{
    return must(openat(STDIN_FILENO, path, access), "open %s", path);
}

static struct qemu_plan
prepare(void)
{
    const char *image = options_get(&options, "image");
    const char *kernel = required("kernel");
    struct qemu_plan plan = {
        .program = required("qemu"),
        .uses_kvm = options_has(&options, "kvm"),
        .processors = required("processors"),
        .memory_mib = required("memory"),
        .arguments = required("arguments"),
    };

    plan.kernel = open_for_qemu(arena_printf(&arena, "%s/" VM_KERNEL, kernel), O_RDONLY);
    plan.initrd = initrd_make(kernel, &arena);
    plan.link = listen_for_qemu(VM_LINK);
    plan.control = listen_for_qemu(VM_CONTROL);
    plan.image = image == NULL ? -1 : open_for_qemu(image, O_RDONLY);
    plan.disk = image == NULL ? -1 : open_for_qemu(LOCAL_DISK, O_RDWR);
    return plan;
}

static _Noreturn void
become_qemu(int console)
{
    const struct qemu_plan plan = prepare();
    const struct strings command = qemu_command(&plan, &arena);
    char *const environment[] = { NULL };
    struct error error;

    if (process_record(STDIN_FILENO, &error) < 0)
        die("%s", error.message);

    must(dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO), "replace stdin");
    must(dup2(console, STDOUT_FILENO), "replace stdout");
    must(dup2(console, STDERR_FILENO), "replace stderr");

    jail_enter(&plan, required_id("uid"), required_id("gid"), &arena);
    execve(plan.program, (char *const *)command.items, environment);
    die("cannot run %s: %s", plan.program, strerror(errno));
}

/* There a service manager that stops the gateway does not find the machine. */
static void
join_cgroups(const char *flag)
{
    struct strings folders = options_all(&options, &arena, flag);
    struct error error;

    for (size_t i = 0; i < folders.count; i++)
        if (file_set(AT_FDCWD, arena_printf(&arena, "%s/cgroup.procs", folders.items[i]), "0",
                     &error) < 0)
            die("%s", error.message);
}

/* Once the log is full, its newer half takes the place of the older. */
static void
copy_console(int console, int log)
{
    cleanup_buffer struct buffer kept = { 0 };

    for (ssize_t got; (got = buffer_read(&kept, console, VM_MAX_CONSOLE)) > 0;) {
        if (kept.size == VM_MAX_CONSOLE && ftruncate(log, 0) == 0)
            got = VM_MAX_CONSOLE / 2;
        (void)file_write_all(log, kept.data + kept.size - got, (size_t)got);

        if (kept.size == VM_MAX_CONSOLE)
            buffer_consume(&kept, VM_MAX_CONSOLE / 2);
    }
}

static _Noreturn void
keep(pid_t qemu, int console, int log)
{
    int status = 0;

    /* The gateway waits for its pipe to close, and the next one for the folder's lock. */
    must(dup2(console, STDIN_FILENO), "keep the console");
    must(dup2(log, STDOUT_FILENO), "keep the log");
    closefrom(STDERR_FILENO);

    copy_console(STDIN_FILENO, STDOUT_FILENO);
    (void)TEMP_FAILURE_RETRY(waitpid(qemu, &status, 0));

    if (WIFSIGNALED(status))
        (void)dprintf(STDOUT_FILENO, "\n" VM_KEEPER_SAYS "QEMU was killed by signal %d (%s)\n",
                      WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        (void)dprintf(STDOUT_FILENO, "\n" VM_KEEPER_SAYS "QEMU ended with status %d\n",
                      WEXITSTATUS(status));
    _exit(0);
}

int
main(int argc, char **argv)
{
    const struct flag *const tables[] = { flags, NULL };
    struct error error;
    int console[2];

    report_open();
    if (options_parse(&options, &arena, tables, argc - 1, argv + 1, &error) < 0)
        die(MISUSE);
    (void)required("qemu");

    int log = must(
        openat(STDIN_FILENO, VM_CONSOLE, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600),
        "make the console's log");
    must(flock(log, LOCK_EX), "lock the console's log");
    must(pipe2(console, O_CLOEXEC), "make the console");
    must(chdir("/"), "leave the gateway's folder");
    join_cgroups("cgroup-v1");
    join_cgroups("cgroup-v2");

    if (must(fork(), "leave the gateway") > 0)
        _exit(0);

    pid_t qemu = must(fork(), "start QEMU");
    if (qemu == 0)
        become_qemu(console[1]);
    keep(qemu, console[0], log);
}
