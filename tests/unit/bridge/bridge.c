/* Each test plays the gateway and the supervisor, with two real bridges between them. */
#include "bridge/bridge.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "bridge/private.h"
#include "nacre/link.pb-c.h"
#include "tests/unit/unit.h"

#define PATIENCE_MS 20000

struct rig {
    struct bridge_wire far_wire;
    int near_wire;
    int accepted[2]; /* a pipe of the descriptors that the supervisor would accept */
    pthread_t thread;
    struct frame_stream gateway, supervisor;
};

static void
await(int fd, short events)
{
    CU_ASSERT_FATAL(poll(&(struct pollfd){ .fd = fd, .events = events }, 1, PATIENCE_MS) == 1);
}

static int
connect_supervisor(void *context, struct error *error)
{
    struct rig *rig = context;
    int ends[2];

    if (rig->accepted[1] < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ||
        write(rig->accepted[1], &ends[1], sizeof(int)) < 0)
        return error_errno(error, "cannot connect");
    return ends[0];
}

static void *
serve(void *context)
{
    struct rig *rig = context;
    struct error error;

    (void)bridge_serve(&rig->far_wire, connect_supervisor, rig, &error);
    return NULL;
}

static void
join(struct rig *rig)
{
    struct bridge_wire wire = { .fd = dup(rig->near_wire), .lasting = rig->far_wire.lasting };
    struct error error;
    int fd;

    frame_stream_open(&rig->gateway, bridge_attach(&wire, &error), FRAME_MAX_SIZE);
    await(rig->accepted[0], POLLIN);
    CU_ASSERT_FATAL(read(rig->accepted[0], &fd, sizeof(fd)) == sizeof(fd));
    frame_stream_open(&rig->supervisor, fd, FRAME_MAX_SIZE);
}

static void
start(struct rig *rig, bool lasting)
{
    int ends[2];

    CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && pipe(rig->accepted) == 0);
    rig->near_wire = ends[0];
    rig->far_wire = (struct bridge_wire){ .fd = ends[1], .lasting = lasting };
    CU_ASSERT_FATAL(pthread_create(&rig->thread, NULL, serve, rig) == 0);
    join(rig);
}

static void
finish(struct rig *rig)
{
    frame_stream_close(&rig->gateway);
    frame_stream_close(&rig->supervisor);
    close(rig->near_wire);
    pthread_join(rig->thread, NULL);
    close(rig->accepted[0]);
    close_fd(&rig->accepted[1]);
}

static void
queue(struct frame_stream *from, struct slice payload, struct frame_fds *fds)
{
    struct error error;

    memcpy(frame_queue(from, payload.size, fds, &error), payload.data, payload.size);
    CU_ASSERT(frame_flush(from, &error) == 0);
}

/* A message with an empty body, and with `fd` unless that is -1. */
static void
say(struct frame_stream *from, uint8_t stream, int body, int fd)
{
    const uint8_t message[] = { 0x08, stream, (uint8_t)(body << 3 | 2), 0 };

    queue(from, (struct slice){ message, sizeof(message) }, &(struct frame_fds){ { fd }, fd >= 0 });
}

/* Returns 1, or -1 if the link has ended. */
static int
receive(struct frame_stream *at, struct slice *payload, struct frame_fds *fds)
{
    struct error error;
    int received;

    while ((received = frame_receive(at, payload, fds, &error)) == 0)
        await(at->fd, POLLIN);
    return received;
}

/* Returns the descriptor that came, or -1. */
static int
hear(struct frame_stream *at, uint8_t stream, int body)
{
    struct frame_fds fds = { 0 };
    struct slice payload;

    CU_ASSERT_FATAL(receive(at, &payload, &fds) == 1);
    CU_ASSERT(payload.size == 4 && payload.data[1] == stream && payload.data[2] >> 3 == body);
    return fds.count > 0 ? fds.fd[0] : -1;
}

static bool
has_ended(struct frame_stream *at)
{
    struct frame_fds fds;
    struct slice payload;

    return receive(at, &payload, &fds) < 0;
}

/* Writes more than the far pipe holds, and less than makes the writer wait for its reader. */
static size_t
overfill(int fd)
{
    static const uint8_t bytes[CHANNEL_WINDOW + 16 * KIB];

    CU_ASSERT(file_write_all(fd, bytes, sizeof(bytes)) == 0);
    return sizeof(bytes);
}

static void
discard(int fd, size_t size)
{
    uint8_t bytes[4 * KIB];

    for (ssize_t got; size > 0; size -= (size_t)got) {
        await(fd, POLLIN);
        got = read(fd, bytes, MIN(size, sizeof(bytes)));
        CU_ASSERT_FATAL(got > 0);
    }
}

static bool
is_at_end(int fd)
{
    await(fd, POLLIN);
    return read(fd, &(char){ 0 }, 1) == 0;
}

TEST(frames_of_any_size_arrive_whole_in_both_directions)
{
    cleanup_free uint8_t *bytes = xmalloc(4 * RECORD_MAX_PAYLOAD);
    struct rig rig;

    start(&rig, false);
    random_bytes(bytes, 4 * RECORD_MAX_PAYLOAD);
    for (int round = 0; round < 200; round++) {
        size_t size = unit_random(4) * RECORD_MAX_PAYLOAD + unit_random(16);
        struct slice sent = { bytes, size - MIN(size, 8) }, got;
        struct frame_fds fds;

        queue(round % 2 ? &rig.gateway : &rig.supervisor, sent, NULL);
        CU_ASSERT_FATAL(receive(round % 2 ? &rig.supervisor : &rig.gateway, &got, &fds) == 1);
        CU_ASSERT(got.size == sent.size && memcmp(got.data, bytes, got.size) == 0);
    }
    finish(&rig);
}

TEST(an_exit_waits_for_its_output_and_holds_up_no_other_stream)
{
    struct rig rig;
    int output[2], outbound[2], unread = 0;

    start(&rig, false);
    CU_ASSERT_FATAL(pipe(output) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, outbound) == 0);
    say(&rig.supervisor, 0, LINK__UP__BODY_OUTBOUND, outbound[1]);
    int connection = hear(&rig.gateway, 0, LINK__UP__BODY_OUTBOUND);

    say(&rig.gateway, 1, LINK__DOWN__BODY_EXEC, output[1]);
    cleanup_fd int far = hear(&rig.supervisor, 1, LINK__DOWN__BODY_EXEC);

    size_t size = overfill(far);
    say(&rig.supervisor, 1, LINK__UP__BODY_EXIT, -1);
    say(&rig.supervisor, 2, LINK__UP__BODY_EXIT, -1);
    hear(&rig.gateway, 2, LINK__UP__BODY_EXIT);

    discard(output[0], size - 100);
    hear(&rig.gateway, 1, LINK__UP__BODY_EXIT);
    CU_ASSERT(ioctl(output[0], FIONREAD, &unread) == 0 && unread == 100);
    close(connection);
    close(outbound[0]);
    close(output[0]);
    finish(&rig);
}

TEST(the_end_of_input_waits_for_the_input_but_a_signal_does_not)
{
    struct rig rig;
    int input[2];

    start(&rig, false);
    CU_ASSERT_FATAL(pipe(input) == 0);
    say(&rig.gateway, 1, LINK__DOWN__BODY_EXEC, input[0]);
    cleanup_fd int far = hear(&rig.supervisor, 1, LINK__DOWN__BODY_EXEC);

    size_t size = overfill(input[1]);
    close(input[1]);
    say(&rig.gateway, 1, LINK__DOWN__BODY_END_INPUT, -1);
    say(&rig.gateway, 1, LINK__DOWN__BODY_SIGNAL, -1);
    hear(&rig.supervisor, 1, LINK__DOWN__BODY_SIGNAL);

    discard(far, size);
    hear(&rig.supervisor, 1, LINK__DOWN__BODY_END_INPUT);
    CU_ASSERT(is_at_end(far));
    finish(&rig);
}

TEST(a_writer_learns_that_the_far_reader_has_gone)
{
    struct rig rig;
    int input[2];

    start(&rig, false);
    CU_ASSERT_FATAL(pipe(input) == 0);
    say(&rig.gateway, 1, LINK__DOWN__BODY_EXEC, input[0]);
    close(hear(&rig.supervisor, 1, LINK__DOWN__BODY_EXEC));

    await(input[1], 0);
    CU_ASSERT(write(input[1], "x", 1) < 0 && errno == EPIPE);
    close(input[1]);
    finish(&rig);
}

/* Moves the bytes in pieces of random sizes, and ends that direction. */
static void
check_passage(int from, int to, const uint8_t *bytes, size_t size)
{
    cleanup_free uint8_t *arrived = xmalloc(size);

    for (size_t sent = 0, got = 0; got < size;) {
        struct pollfd ends[] = { { from, sent < size ? POLLOUT : 0, 0 }, { to, POLLIN, 0 } };
        size_t piece = 1 + unit_random(100000);
        ssize_t moved;

        CU_ASSERT_FATAL(poll(ends, COUNT(ends), PATIENCE_MS) > 0);
        if ((moved = send(from, bytes + sent, MIN(piece, size - sent), MSG_DONTWAIT)) > 0)
            sent += (size_t)moved;
        if ((moved = recv(to, arrived + got, MIN(piece / 2 + 1, size - got), MSG_DONTWAIT)) > 0)
            got += (size_t)moved;
    }

    CU_ASSERT(memcmp(arrived, bytes, size) == 0);
    CU_ASSERT(shutdown(from, SHUT_WR) == 0 && is_at_end(to));
}

TEST(a_socket_carries_each_direction_to_its_own_end)
{
    cleanup_free uint8_t *bytes = xmalloc(4 * MIB);
    struct rig rig;
    int ends[2];

    start(&rig, false);
    random_bytes(bytes, 4 * MIB);
    CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    say(&rig.supervisor, 0, LINK__UP__BODY_OUTBOUND, ends[1]);
    cleanup_fd int near = hear(&rig.gateway, 0, LINK__UP__BODY_OUTBOUND);

    check_passage(ends[0], near, bytes, 4 * MIB);
    check_passage(near, ends[0], bytes, 4 * MIB);
    close(ends[0]);
    finish(&rig);
}

TEST(a_socket_that_writes_to_one_that_has_closed_is_cut_though_it_has_input_left)
{
    struct rig rig;
    int ends[2];

    start(&rig, false);
    CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    say(&rig.supervisor, 1, LINK__UP__BODY_DIALLED, ends[1]);
    int near = hear(&rig.gateway, 1, LINK__UP__BODY_DIALLED);

    CU_ASSERT(fcntl(near, F_SETFL, 0) == 0);
    overfill(near);
    close(near);
    while (send(ends[0], "x", 1, MSG_NOSIGNAL) == 1)
        continue;
    CU_ASSERT(errno == EPIPE || errno == ECONNRESET);
    close(ends[0]);
    finish(&rig);
}

/* Sends more than the far end can take. If the socket is cut for it, that may show only later. */
static void
stall(int fd)
{
    static const uint8_t bytes[CHANNEL_WINDOW * 3 / 2];

    (void)send(fd, bytes, sizeof(bytes), MSG_NOSIGNAL);
}

TEST(sockets_that_nobody_reads_share_a_budget_and_the_link_outlasts_it)
{
    enum {
        MOST = 4 * MAX_SOCKET_MEMORY / CHANNEL_WINDOW
    };
    static struct pollfd far[MOST];
    static int near[MOST];
    struct rlimit files;
    struct rig rig;
    size_t count = 0;

    CU_ASSERT_FATAL(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    CU_ASSERT_FATAL(setrlimit(RLIMIT_NOFILE, &files) == 0);
    start(&rig, false);

    for (; poll(far, count, 0) == 0; count++) {
        int ends[2];

        CU_ASSERT_FATAL(count < MOST && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        say(&rig.supervisor, 0, LINK__UP__BODY_OUTBOUND, ends[1]);
        far[count] = (struct pollfd){ .fd = ends[0], .events = POLLRDHUP };
        near[count] = hear(&rig.gateway, 0, LINK__UP__BODY_OUTBOUND);
        stall(ends[0]);
    }
    CU_ASSERT(count > MAX_SOCKET_MEMORY / CHANNEL_WINDOW / 4);

    /* What was held has not been touched. */
    discard(near[0], CHANNEL_WINDOW * 3 / 2);
    say(&rig.supervisor, 1, LINK__UP__BODY_EXIT, -1);
    hear(&rig.gateway, 1, LINK__UP__BODY_EXIT);

    while (count-- > 0) {
        close(far[count].fd);
        close(near[count]);
    }
    finish(&rig);
}

TEST(a_sandbox_that_sends_a_pipe_loses_its_link)
{
    struct rig rig;
    int ends[2];

    start(&rig, false);
    CU_ASSERT_FATAL(pipe(ends) == 0);
    say(&rig.supervisor, 0, LINK__UP__BODY_OUTBOUND, ends[1]);
    CU_ASSERT(has_ended(&rig.gateway));
    close(ends[0]);
    finish(&rig);
}

TEST(a_supervisor_s_last_words_arrive)
{
    struct rig rig;

    start(&rig, false);
    say(&rig.supervisor, 1, LINK__UP__BODY_FAILURE, -1);
    frame_stream_close(&rig.supervisor);
    hear(&rig.gateway, 1, LINK__UP__BODY_FAILURE);
    CU_ASSERT(has_ended(&rig.gateway));
    finish(&rig);
}

TEST(a_lasting_wire_serves_the_gateway_after_one_that_died_in_a_record)
{
    cleanup_free uint8_t *filling = xcalloc(1, RECORD_MAX_PAYLOAD);
    struct rig rig;

    start(&rig, true);
    for (int round = 0; round < 20; round++) {
        cleanup_buffer struct buffer cut = { 0 };
        cleanup_fd int old = take_fd(&rig.supervisor.fd);
        struct slice payload = { filling, unit_random(RECORD_MAX_PAYLOAD + 1) };

        /* Its bridge is gone once that has closed the link, and the wire shows nothing of it. */
        shutdown(rig.gateway.fd, SHUT_WR);
        CU_ASSERT(has_ended(&rig.gateway));
        frame_stream_close(&rig.gateway);
        frame_stream_close(&rig.supervisor);

        record_put(&cut, &(struct record_session){ { 1 } },
                   &(struct record){ RECORD_FRAME, 0, payload });
        size_t size = unit_random(round % 2 ? 20 : cut.size);
        CU_ASSERT(write(rig.near_wire, cut.data, size) == (ssize_t)size);

        join(&rig);
        CU_ASSERT(is_at_end(old));
        say(&rig.supervisor, 1, LINK__UP__BODY_HELLO, -1);
        hear(&rig.gateway, 1, LINK__UP__BODY_HELLO);
    }

    /* Only a failure to connect ends it. */
    close_fd(&rig.accepted[1]);
    cleanup_buffer struct buffer greeting = { 0 };
    record_pad(&greeting);
    record_greet(&greeting, &(struct record_session){ { 2 } });
    CU_ASSERT(write(rig.near_wire, greeting.data, greeting.size) == (ssize_t)greeting.size);
    finish(&rig);
}
