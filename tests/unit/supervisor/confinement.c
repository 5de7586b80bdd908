/* Confinement cannot be undone, but it binds one thread: each test runs its checks in a new one. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "supervisor/filter.h"
#include "supervisor/landlock.h"
#include "tests/unit/unit.h"

#define REFUSED(call, number) CU_ASSERT((call) < 0 && errno == (number))

static struct arena arena;
static const char *folder;
static struct access allowed;

static void
run_in_thread(void *(*checks)(void *))
{
    pthread_t thread;

    CU_ASSERT_FATAL(pthread_create(&thread, NULL, checks, NULL) == 0);
    pthread_join(thread, NULL);
}

static bool
can_make_socket(int family, int protocol)
{
    cleanup_fd int fd = socket(family, SOCK_DGRAM, protocol);

    return fd >= 0;
}

static void *
check_filter(UNUSED void *context)
{
    const unsigned long high_bit = 1UL << 32;
    struct rlimit locks;
    struct error error;

    cleanup_fd int listener = filter_enter(false, &error);
    CU_ASSERT(listener >= 0);

    REFUSED(unshare(CLONE_NEWUSER), EPERM);
    REFUSED(syscall(SYS_io_uring_setup, 0, NULL), ENOSYS);
    REFUSED(ioctl(-1, TIOCSTI, "x"), EPERM);
    REFUSED(syscall(SYS_ioctl, -1, high_bit | TIOCSTI, "x"), EPERM);
    REFUSED(socket(AF_VSOCK, SOCK_STREAM, 0), EAFNOSUPPORT);
    REFUSED(socket(AF_NETLINK, SOCK_DGRAM, NETLINK_KOBJECT_UEVENT), EPROTONOSUPPORT);
    CU_ASSERT(can_make_socket(AF_UNIX, 0) && can_make_socket(AF_INET, 0));
    CU_ASSERT(can_make_socket(AF_NETLINK, NETLINK_ROUTE));

    CU_ASSERT(getrlimit(RLIMIT_LOCKS, &locks) == 0);
    REFUSED(setrlimit(RLIMIT_LOCKS, &locks), EPERM);

    /* This thread stands where the spawner would. */
    REFUSED(prlimit(gettid(), RLIMIT_LOCKS, NULL, &locks), EPERM);
    REFUSED(syscall(SYS_kill, high_bit | (unsigned long)gettid(), 0), EPERM);
    CU_ASSERT(kill(getpid(), 0) == 0);
    return NULL;
}

TEST(the_filter_refuses_what_it_lists_and_leaves_the_rest)
{
    run_in_thread(check_filter);
}

static const char *
in_folder(const char *name)
{
    return arena_printf(&arena, "%s/%s", folder, name);
}

static bool
can_open(const char *path, int flags)
{
    cleanup_fd int fd = open(path, flags, 0600);

    return fd >= 0;
}

/* Each folder has a file. `system` is read-only but for `scratch`; `work/out` leads to `secret`. */
static void
make_tree(void)
{
    const char *const folders[] = { "system", "system/scratch", "work", "work/link", "secret" };

    arena_free(&arena);
    folder = unit_folder();
    for (size_t i = 0; i < COUNT(folders); i++) {
        CU_ASSERT(mkdir(in_folder(folders[i]), 0700) == 0);
        CU_ASSERT(can_open(arena_printf(&arena, "%s/file", in_folder(folders[i])), O_CREAT));
    }
    CU_ASSERT(symlink("../secret", in_folder("work/out")) == 0);

    allowed = (struct access){ 0 };
    strings_add(&allowed.read_only, &arena, in_folder("missing"));
    strings_add(&allowed.read_only, &arena, in_folder("system"));
    strings_add(&allowed.read_only, &arena, "/proc/self");
    strings_add(&allowed.read_write, &arena, in_folder("system/scratch"));
    strings_add(&allowed.read_write, &arena, in_folder("work"));
    strings_add(&allowed.read_write, &arena, in_folder("work/out"));
}

static void
enter(int (*make_ruleset)(const struct access *, struct error *))
{
    struct error error;
    cleanup_fd int ruleset = make_ruleset(&allowed, &error);

    CU_ASSERT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && landlock_enter(ruleset) == 0);
}

static void *
check_commands(UNUSED void *context)
{
    enter(landlock_for_commands);

    CU_ASSERT(can_open(in_folder("system/file"), O_RDONLY));
    CU_ASSERT(can_open(in_folder("work/new"), O_WRONLY | O_CREAT));
    CU_ASSERT(can_open("/dev/null", O_RDWR | O_TRUNC) && can_open("/proc/uptime", O_RDONLY));
    CU_ASSERT_FALSE(can_open(in_folder("system/file"), O_WRONLY));
    CU_ASSERT_FALSE(can_open(in_folder("work/out/file"), O_RDONLY));

    if (landlock_abi() >= 3) {
        REFUSED(truncate(in_folder("system/file"), 0), EACCES);
        CU_ASSERT(rename(in_folder("work/new"), in_folder("system/scratch/new")) == 0);
    }
    return NULL;
}

static void *
check_link(UNUSED void *context)
{
    allowed.link_folder = in_folder("work/link");
    enter(landlock_for_commands);

    CU_ASSERT(can_open(in_folder("work/file"), O_WRONLY));
    REFUSED(unlink(in_folder("work/link/file")), EACCES);
    CU_ASSERT_FALSE(can_open(in_folder("secret/file"), O_RDONLY));
    return NULL;
}

static void *
check_login(UNUSED void *context)
{
    enter(landlock_for_login);

    CU_ASSERT(can_open(in_folder("system/file"), O_RDONLY));
    CU_ASSERT_FALSE(can_open(in_folder("system/scratch/file"), O_RDONLY));
    CU_ASSERT_FALSE(can_open(in_folder("work/file"), O_RDONLY));
    return NULL;
}

static void
run_under_landlock(void *(*checks)(void *))
{
    if (landlock_abi() == 0) {
        puts("skipped: this kernel has no Landlock");
        return;
    }
    make_tree();
    run_in_thread(checks);
}

TEST(commands_get_the_policys_paths_and_the_harmless_devices)
{
    run_under_landlock(check_commands);
}

TEST(no_policy_makes_the_links_folder_writable)
{
    run_under_landlock(check_link);
}

TEST(login_scripts_can_read_nothing_that_commands_can_write)
{
    run_under_landlock(check_login);
}
