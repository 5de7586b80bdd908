#include "drivers/local/launcher/namespaces.h"

#include <grp.h>
#include <linux/sched.h>
#include <linux/securebits.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"

#define NAMESPACES                                                                             \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
     CLONE_NEWCGROUP)

/* The ways in which hosts forbid user namespaces. */
static const struct {
    const char *setting;
    const char *forbidding;
    const char *explanation;
} switches[] = {
    { "/proc/sys/user/max_user_namespaces", "0\n",
      "user.max_user_namespaces is 0: run `sudo sysctl user.max_user_namespaces=16384`" },
    { "/proc/sys/kernel/unprivileged_userns_clone", "0\n",
      "kernel.unprivileged_userns_clone is 0: run `sudo sysctl "
      "kernel.unprivileged_userns_clone=1`" },
    { "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n",
      "AppArmor restricts them: give nacre-launcher a profile with the rule `userns,` (see "
      "docs/local.md), or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`" },
};

static const char *
explain_refusal(int number)
{
    for (size_t i = 0; i < COUNT(switches); i++) {
        cleanup_buffer struct buffer value = { 0 };
        struct error ignored;

        if (file_read(AT_FDCWD, switches[i].setting, KIB, &value, &ignored) == 0 &&
            text_equal(buffer_text(&value), switches[i].forbidding))
            return switches[i].explanation;
    }

    if (number == ENOSPC)
        return "a limit on their number is reached: raise the user.max_*_namespaces settings";
    return "a seccomp filter, a security module or a chroot forbids them: in a container pass "
           "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined`";
}

/* AppArmor lets the namespaces be made and denies their use, so any early step may end here. */
static _Noreturn void
die_forbidden(const char *step)
{
    int number = errno;

    if (number == EAGAIN || number == ENOMEM)
        die("cannot %s: the host is out of processes or memory", step);
    die("the local driver needs user namespaces, and cannot %s (%s) because %s, or use the docker "
        "or podman driver",
        step, strerror(number), explain_refusal(number));
}

/*
 * A namespace is charged to the user who makes it, so root makes it as the sandbox's user. It keeps
 * its capabilities up to the fork, which exempts it from the switches above, and root's access to
 * files a little longer, to reach the state folder.
 */
static void
leave_root(uid_t uid, gid_t gid)
{
    if (uid == 0 || gid == 0)
        die("the sandbox's files belong to root, and a sandbox never runs as root");

    must(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities");
    must(setgroups(0, NULL), "leave root's groups");
    must(setresgid(gid, gid, gid), "become the host's gid %u", gid);
    must(setresuid(uid, uid, uid), "become the host's uid %u", uid);
    (void)setfsuid(0);
}

/* Only root has a choice. */
static void
become_owner(uid_t *uid, gid_t *gid)
{
    if (geteuid() == 0)
        leave_root(*uid, *gid);
    *uid = geteuid();
    *gid = getegid();
}

static void
map_identity(uid_t uid, gid_t gid)
{
    cleanup_free char *uid_map = xasprintf("%d %u 1", LOCAL_USER_ID, uid);
    cleanup_free char *gid_map = xasprintf("%d %u 1", LOCAL_USER_ID, gid);
    struct error error;

    if (file_set(AT_FDCWD, "/proc/self/setgroups", "deny", &error) < 0 ||
        file_set(AT_FDCWD, "/proc/self/gid_map", gid_map, &error) < 0 ||
        file_set(AT_FDCWD, "/proc/self/uid_map", uid_map, &error) < 0) {
        errno = error.number;
        die_forbidden("map the sandbox's user");
    }
}

static void
raise_loopback(void)
{
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
    cleanup_fd int fd = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket");

    must(ioctl(fd, SIOCSIFFLAGS, &request), "bring loopback up");
}

void
namespaces_enter(uid_t uid, gid_t gid, int cgroup)
{
    struct clone_args arguments = { .flags = NAMESPACES, .exit_signal = SIGCHLD };

    become_owner(&uid, &gid);

    /* Being born in a cgroup is far quicker than moving there, which waits for an RCU period. */
    if (cgroup >= 0) {
        arguments.flags |= CLONE_INTO_CGROUP;
        arguments.cgroup = (unsigned)cgroup;
    }

    long pid = syscall(SYS_clone3, &arguments, sizeof(arguments));
    if (pid < 0 && cgroup >= 0 && (errno == EACCES || errno == EBUSY || errno == EOPNOTSUPP))
        must(pid, "make the sandbox's namespaces in its cgroup");
    if (pid < 0)
        die_forbidden("make them");
    if (pid > 0)
        _exit(0);

    map_identity(uid, gid);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        die_forbidden("change mounts");

    must(setsid(), "start a session");
    must(sethostname(LOCAL_HOSTNAME, strlen(LOCAL_HOSTNAME)), "set the host name");
    raise_loopback();
}

void
namespaces_open_low_ports(void)
{
    struct error error;

    if (file_set(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", &error) < 0)
        die("%s", error.message);
}

void
namespaces_become_user(void)
{
    /* setfsuid reports no failure, but a second call tells what the first one did. */
    (void)setfsuid(LOCAL_USER_ID);
    if (setfsuid(LOCAL_USER_ID) != LOCAL_USER_ID)
        die("cannot become the sandbox's user");
}

/* The user is not root inside, so exec itself clears the permitted and effective sets. */
void
namespaces_drop_capabilities(void)
{
    unsigned long capability = 0;

    while (prctl(PR_CAPBSET_DROP, capability, 0L, 0L, 0L) == 0)
        capability++;
    if (errno != EINVAL)
        must(-1, "drop capability %lu", capability);

    must(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), "give up new privileges");
}

void
namespaces_enter_as_owner(uid_t uid, gid_t gid)
{
    become_owner(&uid, &gid);
    if (unshare(CLONE_NEWUSER) < 0)
        die_forbidden("make one");
    map_identity(uid, gid);
    namespaces_become_user();
}
