#include <fcntl.h>
#include <sys/socket.h>

#include "base/frame.h"
#include "tests/unit/unit.h"

static struct frame_stream near, far;
static struct error error;
static struct slice payload;
static struct frame_fds arrived;

static void
open_pair(size_t max_size)
{
    int fd[2];

    CU_ASSERT_EQUAL_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, fd), 0);
    frame_stream_open(&near, fd[0], max_size);
    frame_stream_open(&far, fd[1], max_size);
}

static void
close_pair(void)
{
    frame_stream_close(&near);
    frame_stream_close(&far);
}

static void
send_with_descriptor(const char *bytes, size_t size)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = { .space = { 0 } };
    struct iovec part = { (void *)bytes, size };
    struct msghdr message = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    cleanup_fd int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

    control.header.cmsg_len = CMSG_LEN(sizeof(fd));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(control.space + CMSG_LEN(0), &fd, sizeof(fd));
    CU_ASSERT_EQUAL(sendmsg(near.fd, &message, 0), (ssize_t)size);
}

TEST(a_frame_with_a_descriptor_may_be_split_at_any_byte)
{
    static const char frame[] = "\1\0\0\5hello";
    size_t size = sizeof(frame) - 1;

    open_pair(16);
    for (size_t cut = 1; cut < size; cut++) {
        send_with_descriptor(frame, cut);
        CU_ASSERT_EQUAL(frame_receive(&far, &payload, &arrived, &error), 0);
        CU_ASSERT_EQUAL(write(near.fd, frame + cut, size - cut), (ssize_t)(size - cut));

        CU_ASSERT_EQUAL_FATAL(frame_receive(&far, &payload, &arrived, &error), 1);
        CU_ASSERT(payload.size == 5 && memcmp(payload.data, "hello", 5) == 0);
        CU_ASSERT(arrived.count == 1 && fcntl(arrived.fd[0], F_GETFD) == FD_CLOEXEC);
        frame_fds_close(&arrived);
    }
    close_pair();
}

TEST(frames_of_any_size_keep_their_order_and_their_descriptors)
{
    size_t sizes[60], received = 0;

    open_pair(MIB);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct frame_fds fds = { 0 };

        while (fds.count < i % (FRAME_MAX_FDS + 1))
            fds.fd[fds.count++] = open("/dev/null", O_RDONLY | O_CLOEXEC);
        sizes[i] = unit_random(i % 7 == 0 ? MIB : 20);
        memset(frame_queue(&near, sizes[i], &fds, &error), (int)i, sizes[i]);
    }

    while (received < COUNT(sizes)) {
        CU_ASSERT_EQUAL_FATAL(frame_flush(&near, &error), 0);

        int got = frame_receive(&far, &payload, &arrived, &error);
        CU_ASSERT_FATAL(got >= 0);
        if (got == 0)
            continue;
        CU_ASSERT_EQUAL(payload.size, sizes[received]);
        CU_ASSERT(payload.size == 0 || payload.data[payload.size - 1] == received);
        CU_ASSERT_EQUAL(arrived.count, received++ % (FRAME_MAX_FDS + 1));
        frame_fds_close(&arrived);
    }
    close_pair();
}

TEST(a_header_that_claims_too_much_is_refused)
{
    static const char *const cases[][2] = { { "\0\0\0\x11", "over the limit" },
                                            { "\1\0\0\0", "lacks its 1 descriptors" } };

    for (size_t i = 0; i < COUNT(cases); i++) {
        open_pair(16);
        CU_ASSERT_EQUAL(write(near.fd, cases[i][0], 4), 4);
        CU_ASSERT_EQUAL(frame_receive(&far, &payload, &arrived, &error), -1);
        ASSERT_CONTAINS(error.message, cases[i][1]);
        close_pair();
    }
}
