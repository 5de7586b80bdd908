#include "drivers/vm/keeper/jail.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <linux/kvm.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "confine/confine.h"
#include "drivers/local/launcher/report.h"
#include "drivers/vm/layout.h"

/* Where libraries and firmware are, below /, /usr and the prefix that QEMU is installed in. */
static const char *const shared_folders[] = { "lib", "lib64", "share/qemu", "share/seabios" };

/* clang-format off */
static const char *const whole_calls[] = {
    "accept4", "access", "arch_prctl", "dup", "dup2", "dup3", "epoll_create1", "eventfd2", "execve",
    "faccessat", "faccessat2", "fallocate", "fdatasync", "fstatfs", "fsync", "getcwd", "getdents64",
    "getegid", "geteuid", "getgid", "getpeername", "getsockname", "getuid", "listen", "lseek", "membarrier",
    "memfd_create", "nanosleep", "prctl", "pread64", "preadv", "pwrite64", "pwritev", "readlink",
    "readlinkat", "readv", "rseq", "rt_sigpending", "rt_sigtimedwait", "sched_getaffinity",
    "seccomp", "set_robust_list", "set_tid_address", "signalfd4", "statfs", "statx", "sysinfo",
    "timerfd_create", "timerfd_settime", "uname",
};
/* clang-format on */

static const struct allowed_call narrowed_calls[] = {
    { "clone", 0, CLONE_THREAD, CLONE_THREAD },
    { "fcntl", 1, UINT32_MAX, F_DUPFD_CLOEXEC },
    { "fcntl", 1, UINT32_MAX, F_GETFD },
    { "fcntl", 1, UINT32_MAX, F_SETFD },
    { "ioctl", 1, _IOC_TYPEMASK << _IOC_TYPESHIFT, KVMIO << _IOC_TYPESHIFT },
    { "openat", 2, O_TRUNC, 0 },
    { "prlimit64", 0, UINT32_MAX, 0 },
};

/* The group of /dev/kvm is kept, unless that is root's. */
static void
leave_root(const struct qemu_plan *plan, uid_t uid, gid_t gid)
{
    struct stat device = { 0 };
    bool keeps_group = plan->uses_kvm && stat(VM_KVM_DEVICE, &device) == 0 && device.st_gid != 0;

    if (uid == 0 || gid == 0)
        die("QEMU never runs as root");

    must(setgroups(keeps_group ? 1 : 0, &device.st_gid), "leave root's groups");
    must(setresgid(gid, gid, gid), "become gid %u", gid);
    must(setresuid(uid, uid, uid), "become uid %u", uid);
}

static void
list_files(const struct qemu_plan *plan, struct arena *arena, struct confinement *needs)
{
    const char *prefixes[] = { "", "/usr", dirname(dirname(arena_strdup(arena, plan->program))) };

    for (size_t i = 0; i < COUNT(prefixes); i++)
        for (size_t j = 0; j < COUNT(shared_folders); j++)
            strings_add(&needs->readable, arena,
                        arena_printf(arena, "%s/%s", prefixes[i], shared_folders[j]));

    strings_add(&needs->readable, arena, "/etc/ld.so.cache");
    strings_add(&needs->readable, arena, "/dev/urandom");
    strings_add(&needs->readable, arena, arena_printf(arena, "/proc/self/fd/%d", plan->kernel));
    strings_add(&needs->runnable, arena, plan->program);
    strings_add(&needs->runnable, arena, "/lib64/ld-linux-x86-64.so.2");
    if (plan->uses_kvm)
        strings_add(&needs->writable, arena, VM_KVM_DEVICE);
}

static void
list_calls(struct arena *arena, struct confinement *needs)
{
    struct allowed_call *calls =
        arena_alloc(arena, COUNT(whole_calls) + COUNT(narrowed_calls) + 1, sizeof(*calls));

    for (size_t i = 0; i < COUNT(whole_calls); i++)
        calls[needs->n_calls++].name = whole_calls[i];
    for (size_t i = 0; i < COUNT(narrowed_calls); i++)
        calls[needs->n_calls++] = narrowed_calls[i];

    /* QEMU's threads wake each other with signals. */
    calls[needs->n_calls++] = (struct allowed_call){ "tgkill", 0, UINT32_MAX, (uint32_t)getpid() };
    needs->calls = calls;
}

void
jail_enter(const struct qemu_plan *plan, uid_t uid, gid_t gid, struct arena *arena)
{
    struct confinement needs = { .needs_landlock = true };
    struct error error;

    if (geteuid() == 0)
        leave_root(plan, uid, gid);
    must(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }), "forbid core files");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), "give up new privileges");

    list_files(plan, arena, &needs);
    list_calls(arena, &needs);
    if (confine_access(&needs, &error) < 0)
        die("cannot confine QEMU: %s", error.message);
}
