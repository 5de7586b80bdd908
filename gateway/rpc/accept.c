/*
 * Our own accept4, which the dynamic linker gives gRPC's core in place of libc's.
 *
 * Before release 1.55 the core closes its listener for good at the first EMFILE, and it offers no
 * way to accept connections for it. So it never sees that error: a connection that there is no
 * room for is taken and closed here.
 */
#include "gateway/rpc/accept.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "gateway/rpc/strangers.h"

#define WARNING_INTERVAL_MS 10000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int spare = -1; /* given up for a moment, to accept when all else is taken */
static int64_t next_warning_ms;

void
accept_prepare(void)
{
    spare = open("/", O_PATH | O_CLOEXEC);
}

/* Descriptors are given out lowest first. The last quarter is kept for sandboxes and commands. */
static bool
is_reserved(int fd)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd >= limit.rlim_cur / 4 * 3;
}

/* Closes the connection `fd`, or else the listener's next. Returns false if there was none. */
static bool
refuse(int listener, int fd)
{
    pthread_mutex_lock(&lock);
    if (fd < 0) {
        close_fd(&spare);
        fd = (int)syscall(SYS_accept4, listener, NULL, NULL, SOCK_CLOEXEC);
    }

    bool refused = fd >= 0;
    close_fd(&fd);
    if (spare < 0)
        accept_prepare();

    if (refused && clock_steady_ms() >= next_warning_ms) {
        log_warn("refusing connections: too many files are open; raise the limit (ulimit -n)");
        next_warning_ms = clock_steady_ms() + WARNING_INTERVAL_MS;
    }
    pthread_mutex_unlock(&lock);
    return refused;
}

static int
accept_next(int listener, __SOCKADDR_ARG address, socklen_t *length, int flags, bool uses_reserve)
{
    for (;;) {
        int fd = (int)syscall(SYS_accept4, listener, address, length, flags);

        if (fd >= 0 ? uses_reserve || !is_reserved(fd) : errno != EMFILE && errno != ENFILE)
            return fd;
        if (!refuse(listener, fd)) {
            errno = EAGAIN;
            return -1;
        }
    }
}

int
accept_from_reserve(int listener)
{
    return accept_next(listener, NULL, NULL, SOCK_CLOEXEC, true);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int
accept4(int listener, __SOCKADDR_ARG address, socklen_t *restrict length, int flags)
{
    for (;;) {
        int fd = accept_next(listener, address, length, flags, false);

        if (fd < 0 || strangers_admit(fd))
            return fd;
        close_fd(&fd);
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
