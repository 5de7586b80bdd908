#include "egress/net/tunnel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "tests/unit/unit.h"

/* Returns the far end of a socket that has been made to block behind the stream's back. */
static int
open_blocking(struct stream *stream)
{
    int pair[2];

    CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    stream_open(stream, NULL, pair[0]);
    CU_ASSERT(fcntl(pair[0], F_SETFL, 0) == 0);
    return pair[1];
}

TEST(a_foreign_socket_that_blocks_holds_nothing_up)
{
    static const char bytes[4 * STREAM_WINDOW];
    struct stream own = { 0 }, foreign = { .is_foreign = true };
    struct tunnel tunnel;

    loop_open();
    UNUSED cleanup_fd int caller = open_blocking(&own);
    UNUSED cleanup_fd int server = open_blocking(&foreign);

    /* The server neither reads nor writes. */
    alarm(60);
    tunnel_open(&tunnel, &own, &foreign);
    buffer_append(&foreign.output, bytes, sizeof(bytes));
    foreign.watch->readable = true;
    tunnel_step(&tunnel);
    alarm(0);

    CU_ASSERT(stream_unsent(&foreign) > 0 && !foreign.ended && !foreign.unwritable);
    tunnel_close(&tunnel);
    stream_close(&own);
    stream_close(&foreign);
}
