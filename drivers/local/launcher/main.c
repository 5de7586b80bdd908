/*
 * nacre-launcher makes one local sandbox and becomes its supervisor. It exists because namespaces
 * are best made by a small process with one thread, which the gateway is not.
 *
 * Its stdin is the sandbox's folder, locked. The lock is thus held until the sandbox is built or
 * the launcher has died, so a gateway that takes over never meets one that is half started.
 */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/number.h"
#include "base/options.h"
#include "base/socket.h"
#include "base/text.h"
#include "drivers/local/launcher/copier.h"
#include "drivers/local/launcher/loop.h"
#include "drivers/local/launcher/namespaces.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/launcher/root.h"
#include "drivers/local/layout.h"
#include "drivers/local/process.h"

#define MISUSE "nacre-launcher is run by openshell-gateway, which must be of the same release"

/* The kernel's first real-time signal. The C library keeps those below SIGRTMIN for itself. */
#define FIRST_RESERVED_SIGNAL 32

static const struct flag flags[] = {
    { .name = "supervisor", .value = "PROGRAM" },
    { .name = "shared-memory", .value = "BYTES" },
    { .name = "image", .value = "FOLDER" },
    { .name = "hide", .value = "PATH" },
    { .name = "disk" },
    { .name = "mount", .value = "HOST:DEST:MODE" },
    { .name = "cgroup-v1", .value = "FOLDER" },
    { .name = "cgroup-v2", .value = "FOLDER" },
    { .name = "memory-events", .value = "FILE" },
    { .name = "try-as", .value = "UID" },  /* only find out whether namespaces work */
    { .name = "copy", .value = "FOLDER" }, /* only copy: see copier.h */
    { .name = "tree", .value = "NAME" },
    { 0 },
};

/* All that the supervisor starts with. It is opened while the host's files can still be reached. */
struct supervisor {
    int program;
    int log;
    struct strings command;
};

static struct arena arena;

static void
pass_descriptor(struct supervisor *supervisor, const char *flag, int fd)
{
    must(fcntl(fd, F_SETFD, 0), "pass on %s", flag);
    strings_add(&supervisor->command, &arena, flag);
    strings_add(&supervisor->command, &arena, arena_printf(&arena, "%d", fd));
}

/* A program that was built under a strict umask is closed to the sandbox's user, but no copy is. */
static int
open_program(const char *path)
{
    cleanup_fd int program = must(open(path, O_RDONLY | O_CLOEXEC), "open %s", path);
    struct stat status;

    must(fstat(program, &status), "examine %s", path);
    if (geteuid() != 0 || ((status.st_mode & S_IROTH) && (status.st_mode & S_IXOTH)))
        return take_fd(&program);

    int copy = must(memfd_create("nacre-supervisor", MFD_CLOEXEC), "copy %s", path);
    while (must(sendfile(copy, program, NULL, MIB), "copy %s", path) > 0)
        continue;
    must(fchmod(copy, 0555), "copy %s", path);
    return copy;
}

/* Returns the v2 cgroup, which is joined by being born in it, or -1. */
static int
join_cgroups(const struct options *options, struct supervisor *supervisor)
{
    struct strings folders = options_all(options, &arena, "cgroup-v1");
    const char *unified = options_get(options, "cgroup-v2");
    const char *events = options_get(options, "memory-events");
    struct error error;

    /* Unlike cgroup.procs, this takes no global lock when a thread moves only itself. */
    for (size_t i = 0; i < folders.count; i++)
        if (file_set(AT_FDCWD, arena_printf(&arena, "%s/tasks", folders.items[i]), "0", &error) < 0)
            die("%s", error.message);

    if (events != NULL)
        pass_descriptor(supervisor, "--memory-events-fd",
                        must(open(events, O_RDONLY | O_CLOEXEC), "open %s", events));

    if (unified == NULL)
        return -1;
    return must(open(unified, O_PATH | O_DIRECTORY | O_CLOEXEC), "open %s", unified);
}

/* Leaves in the sandbox's folder what a gateway needs to find this process. */
static void
announce(struct supervisor *supervisor)
{
    struct error error;

    supervisor->log =
        must(open(LOCAL_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600),
             "make the supervisor's log");
    if (process_record(STDIN_FILENO, &error) < 0)
        die("%s", error.message);

    int link = socket_listen(STDIN_FILENO, LOCAL_LINK, &error);
    if (link < 0)
        die("%s", error.message);
    pass_descriptor(supervisor, "--link-fd", link);
}

/* posix_spawn leaves these ignored, which every command would inherit, and sigaction skips them. */
static void
restore_reserved_signals(void)
{
    const struct sigaction default_action = { 0 };

    for (int signal = FIRST_RESERVED_SIGNAL; signal < SIGRTMIN; signal++)
        must(syscall(SYS_rt_sigaction, signal, &default_action, NULL, NSIG / 8),
             "restore signal %d", signal);
}

static _Noreturn void
become(const struct supervisor *supervisor)
{
    char *const environment[] = { NULL };
    int null = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");

    namespaces_drop_capabilities();
    restore_reserved_signals();
    umask(022);

    must(dup2(null, STDIN_FILENO), "replace stdin");
    must(dup2(null, STDOUT_FILENO), "replace stdout");
    must(dup2(supervisor->log, STDERR_FILENO), "replace stderr");

    fexecve(supervisor->program, (char *const *)supervisor->command.items, environment);
    die("cannot run nacre-supervisor: %s", strerror(errno));
}

static struct mount_list
read_mounts(const struct options *options)
{
    struct strings lines = options_all(options, &arena, "mount");
    struct mount_list mounts;
    struct error error;

    if (mount_list_parse(&mounts, &arena, text_join(&arena, lines.items, lines.count, "\n"),
                         &error) < 0)
        die("%s", error.message);
    return mounts;
}

static _Noreturn void
run_sandbox(const struct options *options)
{
    struct supervisor supervisor = { .program = open_program(options_get(options, "supervisor")) };
    struct root_plan plan = {
        .image = options_get(options, "image"),
        .hidden = options_all(options, &arena, "hide"),
        .shared_memory = options_get(options, "shared-memory"),
        .folders.list = read_mounts(options),
    };
    bool is_root = geteuid() == 0;
    struct stat owner;

    umask(0);
    strings_add(&supervisor.command, &arena, "nacre-supervisor");

    /* The working folder, unlike a descriptor, follows a process into a new mount namespace. */
    must(fchdir(STDIN_FILENO), "enter the sandbox's folder");
    must(stat(LOCAL_FILES, &owner), "find the sandbox's files");
    if (options_has(options, "disk"))
        loop_mount_disk();

    if (is_root)
        shared_folders_take(&plan.folders, owner.st_uid, owner.st_gid);
    namespaces_enter(owner.st_uid, owner.st_gid, join_cgroups(options, &supervisor));
    if (!is_root)
        shared_folders_take(&plan.folders, owner.st_uid, owner.st_gid);

    announce(&supervisor);
    root_enter(&plan);
    namespaces_open_low_ports();
    become(&supervisor);
}

static _Noreturn void
try_namespaces(const char *user)
{
    struct error error;
    uint64_t id;

    if (number_parse(user, 0, UINT32_MAX, &id, &error) < 0)
        die(MISUSE);

    namespaces_enter((uid_t)id, (gid_t)id, -1);
    root_mount_proc("/proc");
    _exit(0);
}

int
main(int argc, char **argv)
{
    const struct flag *const tables[] = { flags, NULL };
    struct options options = { 0 };
    struct error error;

    report_open();
    if (options_parse(&options, &arena, tables, argc - 1, argv + 1, &error) < 0)
        die(MISUSE);

    if (options_has(&options, "try-as"))
        try_namespaces(options_get(&options, "try-as"));
    if (options_has(&options, "copy"))
        copier_run(options_get(&options, "copy"), options_get(&options, "tree"));
    if (options_has(&options, "supervisor") && options_has(&options, "shared-memory"))
        run_sandbox(&options);
    die(MISUSE);
}
