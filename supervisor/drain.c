#include "supervisor/drain.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "supervisor/loop.h"

/* Returns false at the end, which a terminal reports as EIO. */
static bool
discard_some(int fd)
{
    static char discarded[32 * KIB];
    ssize_t got = read(fd, discarded, sizeof(discarded));

    return got > 0 || (got < 0 && errno == EAGAIN);
}

static void
discard(struct watch *watch)
{
    if (!discard_some(watch->fd)) {
        watch_close(watch);
        free(watch);
    }
}

void
drain(int fd)
{
    /* Most commands leave nothing behind. */
    if (fd < 0 || !discard_some(fd)) {
        close_fd(&fd);
        return;
    }

    struct watch *watch = xmalloc(sizeof(*watch));
    *watch = (struct watch){ .fd = fd, .ready = discard };
    watch_set(watch, EPOLLIN);
}
