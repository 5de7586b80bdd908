#include "gateway/sandbox/lender.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/memory.h"

#define PIECE (512 * KIB)

/* A ring with room for a piece beside all that the pipe can hold, so no unread byte is overwritten.
 */
struct lender {
    uint8_t *ring;
    size_t size;
    size_t next;   /* the first byte that is not in the pipe */
    size_t staged; /* from there, these have been copied in */
};

struct lender *
lender_new(size_t pipe_size)
{
    size_t size = pipe_size + PIECE;
    void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (ring == MAP_FAILED)
        return NULL;

    struct lender *lender = xmalloc(sizeof(*lender));
    *lender = (struct lender){ .ring = ring, .size = size };
    return lender;
}

ssize_t
lender_write(struct lender *lender, int fd, struct slice bytes)
{
    uint8_t *start = lender->ring + lender->next;

    if (lender->staged == 0) {
        lender->staged = MIN(MIN(bytes.size, PIECE), lender->size - lender->next);
        memcpy(start, bytes.data, lender->staged);
    }

    ssize_t lent = vmsplice(fd, &(struct iovec){ start, lender->staged }, 1, SPLICE_F_NONBLOCK);

    /* The default seccomp profile of Podman and CRI-O refuses vmsplice. */
    if (lent < 0 && errno != EAGAIN)
        lent = write(fd, start, lender->staged);
    if (lent > 0) {
        lender->staged -= (size_t)lent;
        lender->next = (lender->next + (size_t)lent) % lender->size;
    }
    return lent;
}

void
lender_free(struct lender *lender)
{
    if (lender != NULL)
        munmap(lender->ring, lender->size);
    free(lender);
}
