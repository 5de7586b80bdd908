/*
 * nacre-launcher makes one local sandbox and becomes its supervisor. It exists because namespaces
 * are best made by a small process with one thread, which the gateway is not.
 *
 * Its stdin is the sandbox's folder, locked. The lock is thus held until the supervisor runs or the
 * launcher has died, so a gateway that takes over never meets a sandbox that is half started.
 */
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/options.h"
#include "base/socket.h"
#include "drivers/local/launcher/namespaces.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/launcher/root.h"
#include "drivers/local/layout.h"
#include "drivers/local/process.h"

static const struct flag flags[] = {
    { .name = "supervisor", .value = "PROGRAM" },
    { .name = "hide", .value = "PATH" },
    { 0 },
};

static struct arena arena;

static void
pass_descriptor(struct strings *command, const char *flag, int fd)
{
    must(fcntl(fd, F_SETFD, 0), "pass on %s", flag);
    strings_add(command, &arena, flag);
    strings_add(command, &arena, arena_printf(&arena, "%d", fd));
}

static _Noreturn void
become_supervisor(int program, const struct strings *command, int log)
{
    char *const environment[] = { NULL };
    int null = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");

    must(dup2(null, STDIN_FILENO), "replace stdin");
    must(dup2(null, STDOUT_FILENO), "replace stdout");
    must(dup2(log, STDERR_FILENO), "replace stderr");
    namespaces_drop_capabilities();
    umask(022);

    fexecve(program, (char *const *)command->items, environment);
    die("cannot run nacre-supervisor: %s", strerror(errno));
}

int
main(int argc, char **argv)
{
    const struct flag *const tables[] = { flags, NULL };
    struct options options = { 0 };
    struct strings command = { 0 };
    struct error error;
    struct stat owner;

    report_open();
    if (options_parse(&options, &arena, tables, argc - 1, argv + 1, &error) < 0 ||
        !options_has(&options, "supervisor"))
        die("nacre-launcher is run by openshell-gateway, which must be of the same release");

    const char *path = options_get(&options, "supervisor");
    int supervisor = must(open(path, O_PATH | O_CLOEXEC), "open %s", path);

    umask(0);
    must(fchdir(STDIN_FILENO), "enter the sandbox's folder");
    must(stat(LOCAL_FILES, &owner), "find the sandbox's files");
    namespaces_enter(owner.st_uid, owner.st_gid, -1);

    if (process_record(AT_FDCWD, &error) < 0)
        die("%s", error.message);

    int link = socket_listen(STDIN_FILENO, LOCAL_LINK, &error);
    if (link < 0)
        die("%s", error.message);
    int log = must(open(LOCAL_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600),
                   "make the supervisor's log");

    root_enter(&(struct root_plan){ .hidden = options_all(&options, &arena, "hide") });

    strings_add(&command, &arena, "nacre-supervisor");
    pass_descriptor(&command, "--link-fd", link);
    become_supervisor(supervisor, &command, log);
}
