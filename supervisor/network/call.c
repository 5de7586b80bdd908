#include "supervisor/network/call.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "base/text.h"
#include "supervisor/network/caller.h"

/* Newer than the headers that we build with: Linux 6.6. */
#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, uint64_t)
#define NOTIFY_WAKE_ON_THIS_CPU 1UL

void
call_prepare_listener(int listener)
{
    (void)ioctl(listener, NOTIFY_SET_FLAGS, NOTIFY_WAKE_ON_THIS_CPU);
}

/* A container's filter may forbid the quick way. */
static ssize_t
read_memory(pid_t thread, uint64_t pointer, void *data, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it points into the caller. */
    const struct iovec remote = { (void *)pointer, size }, local = { data, size };
    ssize_t got = process_vm_readv(thread, &local, 1, &remote, 1, 0);

    if (got >= 0)
        return got;

    cleanup_free char *path = xasprintf("/proc/%d/mem", thread);
    cleanup_fd int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory < 0 ? -1 : pread(memory, data, size, (off_t)pointer);
}

static void
read_address(struct call *call, uint64_t pointer, size_t size)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } given = { .v6 = { 0 } };

    ssize_t got = read_memory(call->thread, pointer, &given, MIN(size, sizeof(given)));
    if (given.v4.sin_family == AF_INET && got >= (ssize_t)sizeof(given.v4)) {
        call->address.s6_addr16[5] = UINT16_MAX;
        call->address.s6_addr32[3] = given.v4.sin_addr.s_addr;
    } else if (given.v6.sin6_family == AF_INET6 &&
               got >= (ssize_t)offsetof(struct sockaddr_in6, sin6_scope_id)) {
        call->address = given.v6.sin6_addr;
    } else {
        return;
    }

    call->family = given.v4.sin_family;
    call->port = ntohs(given.v4.sin_port);
}

bool
call_receive(int listener, struct call *call)
{
    struct seccomp_notif notice = { 0 };

    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return false;

    *call = (struct call){
        .listener = listener,
        .id = notice.id,
        .thread = (pid_t)notice.pid,
        .fd = (int)notice.data.args[0],
    };
    read_address(call, notice.data.args[1], (socklen_t)notice.data.args[2]);
    return true;
}

bool
call_is_waiting(const struct call *call)
{
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

bool
call_is_tcp(const struct call *call)
{
    cleanup_free char *path = xasprintf("/proc/%d/fd/%d", call->thread, call->fd);
    char protocol[16] = "";

    return getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0 &&
           text_equal(protocol, call->family == AF_INET ? "TCP" : "TCPv6");
}

int
call_borrow_socket(const struct call *call, pid_t process)
{
    cleanup_fd int pidfd = pidfd_open(process, 0);

    /* While the call waits, the number cannot have passed to another process. */
    return pidfd >= 0 && call_is_waiting(call) ? pidfd_getfd(pidfd, call->fd, 0) : -1;
}

int
call_replace_socket(const struct call *call, int fd)
{
    cleanup_free char *file = xasprintf("fdinfo/%d", call->fd);
    long flags = caller_read_number(call->thread, file, "\nflags:", 8);
    struct seccomp_notif_addfd addition = {
        .id = call->id,
        .flags = SECCOMP_ADDFD_FLAG_SETFD,
        .srcfd = (uint32_t)fd,
        .newfd = (uint32_t)call->fd,
        .newfd_flags = (uint32_t)flags & O_CLOEXEC,
    };

    if (flags < 0 || fcntl(fd, F_SETFL, flags & O_NONBLOCK) < 0)
        return -1;
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) < 0 ? -1 : 0;
}

/* This fails only if the caller has been killed or interrupted, and wants no answer. */
static void
answer(const struct call *call, int error_number, uint32_t flags)
{
    struct seccomp_notif_resp response = { .id = call->id, .error = -error_number, .flags = flags };

    (void)ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void
call_continue(const struct call *call)
{
    answer(call, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
}

void
call_finish(const struct call *call, int error_number)
{
    answer(call, error_number, 0);
}
