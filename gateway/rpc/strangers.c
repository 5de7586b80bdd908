#include "gateway/rpc/strangers.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"

#define RECOUNT_INTERVAL_MS 100
#define WARNING_INTERVAL_MS 10000

static atomic_int limited_port;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The core does not say when it closes one, so each is known by its descriptor and its inode. */
static struct {
    struct {
        int fd;
        ino_t inode;
    } items[STRANGERS_MAX_CONNECTIONS];
    size_t count;

    int64_t next_recount_ms;
    int64_t next_warning_ms;
} admitted;

void
strangers_limit_port(int port)
{
    limited_port = port;
}

static bool
is_on_limited_port(int fd)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } own = { 0 };
    socklen_t size = sizeof(own);

    if (limited_port == 0 || getsockname(fd, &own.v6, &size) < 0)
        return false;
    if (own.v4.sin_family == AF_INET)
        return ntohs(own.v4.sin_port) == limited_port;
    return own.v6.sin6_family == AF_INET6 && ntohs(own.v6.sin6_port) == limited_port;
}

/* 0 if the descriptor is closed, or is no socket. */
static ino_t
inode_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void
forget_closed(void)
{
    for (size_t i = admitted.count; i-- > 0;) {
        if (inode_of(admitted.items[i].fd) != admitted.items[i].inode)
            admitted.items[i] = admitted.items[--admitted.count];
    }
}

static bool
has_room(void)
{
    struct rlimit files = { .rlim_cur = RLIM_INFINITY };
    int64_t now_ms = clock_steady_ms();

    (void)getrlimit(RLIMIT_NOFILE, &files);
    size_t limit = MIN(files.rlim_cur / 4, STRANGERS_MAX_CONNECTIONS);

    /* Under a flood, a count for each connection would be a flood of its own. */
    if (admitted.count >= limit && now_ms >= admitted.next_recount_ms) {
        forget_closed();
        admitted.next_recount_ms = admitted.count > limit / 2 ? now_ms + RECOUNT_INTERVAL_MS : 0;
    }
    if (admitted.count >= limit && now_ms >= admitted.next_warning_ms) {
        log_warn("refusing connections on --oidc-port: it has its limit of %zu", limit);
        admitted.next_warning_ms = now_ms + WARNING_INTERVAL_MS;
    }
    return admitted.count < limit;
}

bool
strangers_admit(int fd)
{
    if (!is_on_limited_port(fd))
        return true;

    pthread_mutex_lock(&lock);
    bool is_admitted = has_room();
    if (is_admitted) {
        admitted.items[admitted.count].fd = fd;
        admitted.items[admitted.count++].inode = inode_of(fd);
    }
    pthread_mutex_unlock(&lock);
    return is_admitted;
}
