#include "gateway/sandbox/lender.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "tests/unit/unit.h"

#define PIPE_SIZE (256 * KIB)
#define TOTAL (8 * MIB)

TEST(a_reader_that_lags_gets_every_byte_as_the_ring_is_reused)
{
    cleanup_free uint8_t *sent = xmalloc(TOTAL), *received = xmalloc(TOTAL);
    struct lender *lender = lender_new(PIPE_SIZE);
    size_t n_sent = 0, n_received = 0, chunk_end = 0;
    int ends[2];

    CU_ASSERT_FATAL(lender != NULL && pipe2(ends, O_NONBLOCK) == 0);
    CU_ASSERT(fcntl(ends[1], F_SETPIPE_SZ, (int)PIPE_SIZE) == PIPE_SIZE);
    for (size_t i = 0; i < TOTAL; i++)
        sent[i] = (uint8_t)unit_random(256);

    while (n_sent < TOTAL) {
        if (n_sent == chunk_end)
            chunk_end += 1 + unit_random(MIN(MIB, TOTAL - n_sent));

        ssize_t n =
            lender_write(lender, ends[1], (struct slice){ sent + n_sent, chunk_end - n_sent });
        if (n >= 0) {
            n_sent += (size_t)n;
            continue;
        }

        CU_ASSERT_FATAL(errno == EAGAIN);
        n = read(ends[0], received + n_received, 1 + unit_random(n_sent - n_received));
        CU_ASSERT_FATAL(n > 0);
        n_received += (size_t)n;
    }

    /* The rest outlives the ring. */
    lender_free(lender);
    CU_ASSERT(read(ends[0], received + n_received, TOTAL - n_received) ==
              (ssize_t)(TOTAL - n_received));
    CU_ASSERT(memcmp(sent, received, TOTAL) == 0);
    close(ends[0]);
    close(ends[1]);
}

TEST(what_cannot_be_lent_is_written)
{
    struct lender *lender = lender_new(PIPE_SIZE);
    char received[8] = "";
    int ends[2];

    /* The kernel refuses vmsplice for a socket, as a seccomp filter does for a pipe. */
    CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    CU_ASSERT(lender_write(lender, ends[1], (struct slice){ (const uint8_t *)"one", 3 }) == 3);
    CU_ASSERT(lender_write(lender, ends[1], (struct slice){ (const uint8_t *)"two", 3 }) == 3);
    CU_ASSERT(read(ends[0], received, sizeof(received) - 1) == 6);
    ASSERT_TEXT(received, "onetwo");

    lender_free(lender);
    close(ends[0]);
    close(ends[1]);
}
