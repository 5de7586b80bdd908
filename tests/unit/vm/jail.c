/* A child enters QEMU's jail, and tries one thing on this test's own files and process. */
#include "drivers/vm/keeper/jail.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#define SPARE_ID 65520

static pid_t neighbour;

static long
read_library_cache(void)
{
    return open("/etc/ld.so.cache", O_RDONLY);
}

static long
read_file(void)
{
    return open("file", O_RDONLY);
}

static long
write_file(void)
{
    return open("file", O_WRONLY);
}

static long
make_file(void)
{
    return open("new", O_WRONLY | O_CREAT, 0600);
}

static long
remove_file(void)
{
    return unlink("file");
}

static long
open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0);
}

static long
start_process(void)
{
    return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static long
signal_neighbour(void)
{
    return MAX(kill(neighbour, 0), syscall(SYS_tgkill, neighbour, neighbour, 0));
}

static bool
works_in_jail(long (*attempt)(void))
{
    int status = 0;

    neighbour = getpid();
    pid_t child = fork();
    if (child == 0) {
        const struct qemu_plan plan = { .program = "/usr/bin/qemu-system-x86_64", .kernel = -1 };
        struct arena arena = { 0 };

        /* Nothing but the jail stands in the way. */
        umask(0);
        if (chdir(unit_folder()) < 0 || chmod(".", 0777) < 0 || creat("file", 0666) < 0)
            _exit(1);

        jail_enter(&plan, SPARE_ID, SPARE_ID, &arena);
        syscall(SYS_exit_group, attempt() >= 0 ? 10 : 11);
    }

    CU_ASSERT_EQUAL(waitpid(child, &status, 0), child);
    CU_ASSERT(WIFEXITED(status) && WEXITSTATUS(status) >= 10);
    return WEXITSTATUS(status) == 10;
}

TEST(qemu_can_read_its_libraries_and_no_other_file)
{
    (void)unit_folder();

    CU_ASSERT(works_in_jail(read_library_cache));
    CU_ASSERT_FALSE(works_in_jail(read_file));
    CU_ASSERT_FALSE(works_in_jail(write_file));
    CU_ASSERT_FALSE(works_in_jail(make_file));
    CU_ASSERT_FALSE(works_in_jail(remove_file));
}

TEST(qemu_can_open_no_socket_and_neither_start_nor_signal_a_process)
{
    (void)unit_folder();

    CU_ASSERT_FALSE(works_in_jail(open_socket));
    CU_ASSERT_FALSE(works_in_jail(start_process));
    CU_ASSERT_FALSE(works_in_jail(signal_neighbour));
}
