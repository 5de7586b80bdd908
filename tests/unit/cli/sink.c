#include "cli/sink.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "tests/unit/unit.h"

#define TOTAL (2 * MIB)

/* One thread both writes and reads, so a write that blocked would never return. */
static void
check_slow_reader(const int ends[2])
{
    cleanup_fd int reader = ends[0];
    cleanup_fd int writer = ends[1];
    cleanup_free uint8_t *data = xmalloc(TOTAL);
    cleanup_buffer struct buffer received = { 0 };
    struct sink sink;

    for (size_t i = 0; i < TOTAL; i++)
        data[i] = (uint8_t)unit_random(256);

    sink_open(&sink, writer);
    CU_ASSERT(sink_write(&sink, data, TOTAL / 2) == 0);
    CU_ASSERT(sink_write(&sink, data + TOTAL / 2, TOTAL / 2) == 0);
    CU_ASSERT(sink.pending.size > 0);
    CU_ASSERT((fcntl(writer, F_GETFL) & O_NONBLOCK) == 0);

    while (received.size < TOTAL)
        CU_ASSERT_FATAL(buffer_read(&received, reader, TOTAL) > 0 && sink_flush(&sink) == 0);
    CU_ASSERT(memcmp(received.data, data, TOTAL) == 0);
    sink_close(&sink);
}

TEST(a_full_pipe_does_not_block_and_loses_nothing)
{
    int ends[2];

    CU_ASSERT_FATAL(pipe(ends) == 0);
    check_slow_reader(ends);
}

TEST(a_full_socket_does_not_block_and_loses_nothing)
{
    int ends[2];

    CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    check_slow_reader(ends);
}
