/*
 * Our own shutdown, which the dynamic linker gives gRPC's core in place of libc's.
 *
 * A server that is stopping closes a connection as soon as its last call's last bytes are in the
 * kernel. If the peer then sends anything, as HTTP/2's flow control makes it do, the kernel resets
 * the connection and drops what it had yet to send. So we close only the sending half, and keep a
 * descriptor.
 */
#include "gateway/rpc/linger.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

struct kept {
    int fd;
    struct kept *next;
};

static atomic_bool has_begun;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept *all;

void
linger_begin(void)
{
    has_begun = true;
}

static bool
has_undelivered(int fd)
{
    struct tcp_info info;
    socklen_t size = sizeof(info);
    int bytes;

    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_state != TCP_CLOSE && ioctl(fd, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

bool
linger_has_undelivered(void)
{
    pthread_mutex_lock(&lock);
    while (all != NULL && !has_undelivered(all->fd)) {
        struct kept *done = all;

        all = done->next;
        close(done->fd);
        free(done);
    }

    bool remains = all != NULL;
    pthread_mutex_unlock(&lock);
    return remains;
}

static bool
keep(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        return false;

    struct kept *kept = xmalloc(sizeof(*kept));
    pthread_mutex_lock(&lock);
    *kept = (struct kept){ copy, all };
    all = kept;
    pthread_mutex_unlock(&lock);
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int
shutdown(int fd, int how)
{
    if (has_begun && how == SHUT_RDWR && has_undelivered(fd) && keep(fd))
        how = SHUT_WR;
    return (int)syscall(SYS_shutdown, fd, how);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
