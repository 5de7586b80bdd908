#include "supervisor/filter.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/ioprio.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"

/* Newer than the headers that we build with, and the same on every architecture. */
#define CALL_FCHMODAT2 452

/* The kernel ignores the upper half of an int, so a rule must too. */
/* clang-format off */
#define IS(argument, value) { argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value }
#define HAS(argument, bits) { argument, SCMP_CMP_MASKED_EQ, bits, bits }
#define IS_NOT(argument, value) { argument, SCMP_CMP_NE, value, 0 }
#define ABOVE(argument, value) { argument, SCMP_CMP_GT, value, 0 }
/* clang-format on */

/* A call fails with `error` if all its conditions hold. */
struct rule {
    int call;
    int error;
    struct scmp_arg_cmp conditions[2];
};

static const struct rule rules[] = {
    /* A user namespace would bring every capability. clone3 keeps its flags out of our sight. */
    { SCMP_SYS(clone), EPERM, { HAS(0, CLONE_NEWUSER) } },
    { SCMP_SYS(unshare), EPERM, { HAS(0, CLONE_NEWUSER) } },
    { SCMP_SYS(clone3), ENOSYS, { { 0 } } },

    /* Programs that know io_uring do without it on a kernel that seems to lack it. */
    { SCMP_SYS(io_uring_setup), ENOSYS, { { 0 } } },

    /* Typing into a terminal. */
    { SCMP_SYS(ioctl), EPERM, { IS(1, TIOCSTI) } },
    { SCMP_SYS(ioctl), EPERM, { IS(1, TIOCLINUX) } },

    /* Some families, vsock for one, lead out of a network namespace. */
    { SCMP_SYS(socket), EAFNOSUPPORT, { ABOVE(0, AF_NETLINK) } },
    { SCMP_SYS(socketpair), EAFNOSUPPORT, { IS_NOT(0, AF_UNIX) } },

    /* Of netlink, what lists interfaces and sockets is left: NETLINK_ROUTE, NETLINK_SOCK_DIAG. */
    { SCMP_SYS(socket), EPROTONOSUPPORT, { IS(0, AF_NETLINK), IS(2, NETLINK_USERSOCK) } },
    { SCMP_SYS(socket), EPROTONOSUPPORT, { IS(0, AF_NETLINK), ABOVE(2, NETLINK_SOCK_DIAG) } },

    /* A queued SIGTERM can lose its sender, and would then seem to come from outside. */
    { SCMP_SYS(pidfd_send_signal), EPERM, { IS(1, SIGTERM), IS_NOT(2, 0) } },

    /* This limit is the tag of a command's tree. */
    { SCMP_SYS(setrlimit), EPERM, { IS(0, RLIMIT_LOCKS) } },
    { SCMP_SYS(prlimit64), EPERM, { IS(1, RLIMIT_LOCKS), IS_NOT(2, 0) } },

    /* All of the user's processes would include the supervisor. */
    { SCMP_SYS(setpriority), EPERM, { IS(0, PRIO_USER) } },
    { SCMP_SYS(ioprio_set), EPERM, { IS(0, IOPRIO_WHO_USER) } },
};

static const int forbidden_calls[] = {
    SCMP_SYS(setns),         SCMP_SYS(mount),
    SCMP_SYS(umount2),       SCMP_SYS(pivot_root),
    SCMP_SYS(open_tree),     SCMP_SYS(move_mount),
    SCMP_SYS(fsopen),        SCMP_SYS(fspick),
    SCMP_SYS(mount_setattr), SCMP_SYS(open_by_handle_at),
    SCMP_SYS(bpf),           SCMP_SYS(perf_event_open),
    SCMP_SYS(userfaultfd),   SCMP_SYS(fanotify_init),
    SCMP_SYS(keyctl),        SCMP_SYS(add_key),
    SCMP_SYS(request_key),   SCMP_SYS(syslog),
    SCMP_SYS(quotactl),
};

/* Calls that act on another process with no more right than being the same user. */
static const struct {
    int call;
    unsigned pid_argument;
} aimed_calls[] = {
    { SCMP_SYS(kill), 0 },
    { SCMP_SYS(tkill), 0 },
    { SCMP_SYS(tgkill), 0 },
    { SCMP_SYS(rt_sigqueueinfo), 0 },
    { SCMP_SYS(rt_tgsigqueueinfo), 0 },
    { SCMP_SYS(pidfd_open), 0 },
    { SCMP_SYS(prlimit64), 0 },
    { SCMP_SYS(sched_setaffinity), 0 },
    { SCMP_SYS(sched_setattr), 0 },
    { SCMP_SYS(sched_setparam), 0 },
    { SCMP_SYS(sched_setscheduler), 0 },
    { SCMP_SYS(setpriority), 1 },
    { SCMP_SYS(ioprio_set), 1 },
};

/* A file that is created with these bits loses them when it is first written to. */
static const struct rule set_id_rules[] = {
    { SCMP_SYS(chmod), EPERM, { HAS(1, S_ISUID) } },
    { SCMP_SYS(chmod), EPERM, { HAS(1, S_ISGID) } },
    { SCMP_SYS(fchmod), EPERM, { HAS(1, S_ISUID) } },
    { SCMP_SYS(fchmod), EPERM, { HAS(1, S_ISGID) } },
    { SCMP_SYS(fchmodat), EPERM, { HAS(2, S_ISUID) } },
    { SCMP_SYS(fchmodat), EPERM, { HAS(2, S_ISGID) } },
    { CALL_FCHMODAT2, EPERM, { HAS(2, S_ISUID) } },
    { CALL_FCHMODAT2, EPERM, { HAS(2, S_ISGID) } },
};

struct filter {
    scmp_filter_ctx context;
    int result; /* the first failure, as a negative errno */
};

static void
add(struct filter *filter, struct rule rule)
{
    unsigned count = 0;

    while (count < COUNT(rule.conditions) && rule.conditions[count].op != 0)
        count++;
    if (filter->result == 0)
        filter->result = seccomp_rule_add_array(filter->context, SCMP_ACT_ERRNO(rule.error),
                                                rule.call, count, rule.conditions);
}

static void
add_all(struct filter *filter)
{
    const scmp_datum_t threads[] = { 1, (scmp_datum_t)gettid() };

    for (size_t i = 0; i < COUNT(rules); i++)
        add(filter, rules[i]);

    for (size_t i = 0; i < COUNT(forbidden_calls); i++)
        add(filter, (struct rule){ .call = forbidden_calls[i], .error = EPERM });

    for (scmp_datum_t family = 0; family < AF_NETLINK; family++) {
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            add(filter, (struct rule){ SCMP_SYS(socket), EAFNOSUPPORT, { IS(0, family) } });
    }

    for (size_t i = 0; i < COUNT(aimed_calls); i++) {
        for (size_t j = 0; j < COUNT(threads); j++)
            add(filter, (struct rule){ aimed_calls[i].call,
                                       EPERM,
                                       { IS(aimed_calls[i].pid_argument, threads[j]) } });
    }
}

/* Most unix addresses are told by their size, and need not wait for us. */
static void
add_connect(struct filter *filter)
{
    const struct scmp_arg_cmp other_size = IS_NOT(2, sizeof(struct sockaddr_un));

    if (filter->result == 0)
        filter->result =
            seccomp_rule_add(filter->context, SCMP_ACT_NOTIFY, SCMP_SYS(connect), 1, other_size);
}

/*
 * Not seccomp_load, which lacks the flag (Linux 5.19) that keeps a signal from interrupting a call
 * that we have begun to carry out. Returns the listener, or a negative errno.
 */
static int
load(const struct filter *filter)
{
    cleanup_free struct sock_filter *code = xcalloc(BPF_MAXINSNS, sizeof(*code));
    cleanup_fd int file = memfd_create("filter", MFD_CLOEXEC);

    int result = file < 0 ? -errno : seccomp_export_bpf(filter->context, file);
    if (result < 0)
        return result;

    ssize_t size = pread(file, code, BPF_MAXINSNS * sizeof(*code), 0);
    if (size < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;

    const struct sock_fprog program = { (unsigned short)((size_t)size / sizeof(*code)), code };
    const unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
    if (listener < 0 && errno == EINVAL)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return listener < 0 ? -errno : (int)listener;
}

int
filter_enter(bool writes_to_host, struct error *error)
{
    struct filter filter = { .context = must_allocate(seccomp_init(SCMP_ACT_ALLOW)) };

    /* The calls of another architecture, such as i386, would go round the rules. */
    filter.result =
        seccomp_attr_set(filter.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    add_all(&filter);
    add_connect(&filter);
    for (size_t i = 0; writes_to_host && i < COUNT(set_id_rules); i++)
        add(&filter, set_id_rules[i]);

    int listener = filter.result < 0 ? filter.result : load(&filter);
    seccomp_release(filter.context);
    if (listener >= 0)
        return listener;

    errno = -listener;
    if (errno == EBUSY)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "cannot install the seccomp filter: something that the sandbox runs in, "
                         "such as LXD or WSL's mirrored networking, intercepts system calls, and "
                         "the kernel lets only one do so; turn that off or use another driver");
    return error_errno(error, "cannot install the seccomp filter");
}
