#include "confine/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/log.h"

#define MAX_MEMORY (1024 * MIB)

/* Those of Landlock's first version. The filter leaves no use for the later ones. */
#define ALL_FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

/* clang-format off */
static const char *const common_calls[] = {
    "brk", "clock_getres", "clock_gettime", "clock_nanosleep", "close", "epoll_ctl", "epoll_pwait",
    "epoll_wait", "exit", "exit_group", "fstat", "futex", "getpid", "getrandom", "getsockopt",
    "gettid", "gettimeofday", "madvise", "mmap", "mprotect", "mremap", "munmap", "newfstatat",
    "pipe2", "poll", "ppoll", "read", "recvfrom", "recvmsg", "restart_syscall", "rt_sigaction",
    "rt_sigprocmask", "rt_sigreturn", "sched_yield", "sendmsg", "sendto", "setsockopt", "shutdown",
    "sigaltstack", "write", "writev",
};
/* clang-format on */

static const struct allowed_call narrowed_calls[] = {
    { "fcntl", 1, UINT32_MAX, F_GETFL },      { "fcntl", 1, UINT32_MAX, F_SETFL },
    { "fcntl", 1, UINT32_MAX, F_SETPIPE_SZ }, { "ioctl", 1, UINT32_MAX, FIONBIO },
    { "ioctl", 1, UINT32_MAX, FIONREAD },
};

int
confine_memory(struct error *error)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }

    /* The sanitizers reserve terabytes. A failure means that the limit is lower already. */
#ifndef __SANITIZE_ADDRESS__
    (void)setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_MEMORY, MAX_MEMORY });
#endif

    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(error, "cannot give up privileges");
    return 0;
}

/* A path that cannot be allowed stays unreadable, and whoever needs it says so. */
static void
allow_paths(int ruleset, const struct strings *paths, uint64_t more_rights)
{
    for (size_t i = 0; i < paths->count; i++) {
        cleanup_fd int fd = open(paths->items[i], O_PATH | O_CLOEXEC);
        struct landlock_path_beneath_attr rule = {
            .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE | more_rights,
            .parent_fd = fd,
        };

        if (fd >= 0)
            (void)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
}

static int
restrict_files(const struct confinement *needs, struct error *error)
{
    const struct landlock_ruleset_attr rights = { .handled_access_fs = ALL_FILE_RIGHTS };
    cleanup_fd int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0);

    if (ruleset < 0 && !needs->needs_landlock && (errno == ENOSYS || errno == EOPNOTSUPP)) {
        log_warn("%s: this kernel has no Landlock to limit what it can read",
                 program_invocation_short_name);
        return 0;
    }
    if (ruleset < 0)
        return error_errno(error, "cannot use Landlock");

    allow_paths(ruleset, &needs->readable, 0);
    allow_paths(ruleset, &needs->runnable, LANDLOCK_ACCESS_FS_EXECUTE);
    allow_paths(ruleset, &needs->writable, LANDLOCK_ACCESS_FS_WRITE_FILE);

    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_errno(error, "cannot enter Landlock");
    return 0;
}

/* Returns 0 or a negative errno. */
static int
allow_call(scmp_filter_ctx filter, struct allowed_call call)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(call.name),
                            call.mask == 0 ? 0 : 1,
                            SCMP_CMP(call.argument, SCMP_CMP_MASKED_EQ, call.mask, call.value));
}

static int
restrict_calls(const struct confinement *needs, struct error *error)
{
    /* ENOSYS makes the C library fall back, as from clone3 to clone. */
    scmp_filter_ctx filter = must_allocate(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
    int result = 0;

    for (size_t i = 0; result == 0 && i < COUNT(common_calls); i++)
        result = allow_call(filter, (struct allowed_call){ .name = common_calls[i] });
    for (size_t i = 0; result == 0 && i < COUNT(narrowed_calls); i++)
        result = allow_call(filter, narrowed_calls[i]);
    for (size_t i = 0; result == 0 && i < needs->n_calls; i++)
        result = allow_call(filter, needs->calls[i]);

    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);

    errno = -result;
    return result == 0 ? 0 : error_errno(error, "cannot install a seccomp filter");
}

int
confine_access(const struct confinement *needs, struct error *error)
{
    return restrict_files(needs, error) < 0 ? -1 : restrict_calls(needs, error);
}
