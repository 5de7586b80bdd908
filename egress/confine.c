#include "egress/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <openssl/x509.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/text.h"

#define MAX_MEMORY (1024 * MIB)

/* Those of Landlock's first version. The filter leaves no use for the later ones. */
#define ALL_FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

static const char *const readable[] = {
    /* The resolver, its modules, and the folders in which resolv.conf is often replaced. */
    "/etc/gai.conf",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/nsswitch.conf",
    "/etc/resolv.conf",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/run/NetworkManager/resolv.conf",
    "/run/resolvconf",
    "/run/systemd/resolve",

    /* Where the links in the folder of roots lead. */
    "/etc/ca-certificates",
    "/etc/pki/ca-trust",
    "/etc/ssl/certs",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
};

static const char *const allowed_calls[] = {
    "access",
    "brk",
    "clock_getres",
    "clock_gettime",
    "clock_nanosleep",
    "close",
    "connect",
    "epoll_ctl",
    "epoll_pwait",
    "epoll_wait",
    "exit",
    "exit_group",
    "faccessat",
    "faccessat2",
    "fstat",
    "futex",
    "getdents64",
    "getpeername",
    "getpid",
    "getrandom",
    "getsockname",
    "getsockopt",
    "gettid",
    "gettimeofday",
    "lseek",
    "madvise",
    "mmap",
    "mprotect",
    "mremap",
    "munmap",
    "newfstatat",
    "pipe2",
    "poll",
    "ppoll",
    "pread64",
    "read",
    "recvfrom",
    "recvmsg",
    "restart_syscall",
    "rseq",
    "rt_sigaction",
    "rt_sigprocmask",
    "rt_sigreturn",
    "sched_getaffinity",
    "sched_yield",
    "sendmmsg",
    "sendmsg",
    "sendto",
    "set_robust_list",
    "setsockopt",
    "shutdown",
    "sigaltstack",
    "splice",
    "statx",
    "sysinfo",
    "uname",
    "write",
    "writev",
};

/* Calls that are allowed when the masked argument has the value. */
static const struct {
    const char *name;
    unsigned argument;
    uint32_t mask;
    uint32_t value;
} narrowed_calls[] = {
    { "clone", 0, CLONE_THREAD, CLONE_THREAD },
    { "fcntl", 1, UINT32_MAX, F_GETFL },
    { "fcntl", 1, UINT32_MAX, F_SETFL },
    { "fcntl", 1, UINT32_MAX, F_SETPIPE_SZ },
    { "ioctl", 1, UINT32_MAX, FIONBIO },
    { "ioctl", 1, UINT32_MAX, FIONREAD },
    { "openat", 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
    { "prlimit64", 0, UINT32_MAX, 0 },
    { "socket", 0, UINT32_MAX, AF_INET },
    { "socket", 0, UINT32_MAX, AF_INET6 },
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
allow_reading(int ruleset, const char *path)
{
    cleanup_fd int fd = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {
        .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
        .parent_fd = fd,
    };

    if (fd >= 0)
        (void)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static int
restrict_files(const Egress__Operator *variables, bool required, struct error *error)
{
    const struct landlock_ruleset_attr rights = { .handled_access_fs = ALL_FILE_RIGHTS };
    cleanup_fd int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0);
    cleanup_arena struct arena arena = { 0 };

    if (ruleset < 0 && !required && (errno == ENOSYS || errno == EOPNOTSUPP)) {
        log_warn("nacre-egress: this kernel has no Landlock to limit what the proxy can read");
        return 0;
    }
    if (ruleset < 0)
        return error_errno(error, "cannot use Landlock");

    for (size_t i = 0; i < COUNT(readable); i++)
        allow_reading(ruleset, readable[i]);
    allow_reading(ruleset, X509_get_default_cert_file());
    allow_reading(ruleset, X509_get_default_cert_dir());
    allow_reading(ruleset, variables->ssl_cert_file);

    struct strings folders = text_split(&arena, variables->ssl_cert_dir, ':');
    for (size_t i = 0; i < folders.count; i++)
        allow_reading(ruleset, folders.items[i]);

    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_errno(error, "cannot enter Landlock");
    return 0;
}

static int
restrict_calls(struct error *error)
{
    /* ENOSYS makes the C library fall back, as from clone3 to clone. */
    scmp_filter_ctx filter = must_allocate(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
    int result = 0;

    for (size_t i = 0; result == 0 && i < COUNT(allowed_calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
                                  seccomp_syscall_resolve_name(allowed_calls[i]), 0);

    for (size_t i = 0; result == 0 && i < COUNT(narrowed_calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
                                  seccomp_syscall_resolve_name(narrowed_calls[i].name), 1,
                                  SCMP_CMP(narrowed_calls[i].argument, SCMP_CMP_MASKED_EQ,
                                           narrowed_calls[i].mask, narrowed_calls[i].value));

    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);

    errno = -result;
    return result == 0 ? 0 : error_errno(error, "cannot install a seccomp filter");
}

int
confine_access(const Egress__Operator *variables, bool needs_landlock, struct error *error)
{
    /* This reads the system's configuration of OpenSSL while that is still possible. */
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);

    if (restrict_files(variables, needs_landlock, error) < 0)
        return -1;
    return restrict_calls(error);
}
