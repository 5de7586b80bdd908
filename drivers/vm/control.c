#include "drivers/vm/control.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/socket.h"

/* How soon a cancelled job is noticed. */
#define GLANCE_MS 200

static int
ended(struct error *error)
{
    return error_set(error, ERROR_ABORTED, "the machine has ended");
}

/* Answers to an earlier gateway may come first, whole or not, so the serial is searched for. */
static int
await_answer(int port, const struct driver_job *job, uint64_t serial, int timeout_ms,
             struct control_answer *answer, struct error *error)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    uint8_t *window = (uint8_t *)answer;

    for (size_t seen = 0; seen < sizeof(*answer) || answer->serial != serial;) {
        uint8_t byte;

        if (job->cancelled)
            return error_set(error, ERROR_CANCELLED, "cancelled");
        if (clock_steady_ms() > deadline)
            return error_set(error, ERROR_DEADLINE_EXCEEDED, "the guest gave no answer in %d s",
                             timeout_ms / 1000);

        ssize_t got = read(port, &byte, 1);
        if (got == 1) {
            memmove(window, window + 1, sizeof(*answer) - 1);
            window[sizeof(*answer) - 1] = byte;
            seen++;
        } else if (got < 0 && errno == EAGAIN) {
            (void)poll(&(struct pollfd){ .fd = port, .events = POLLIN }, 1, GLANCE_MS);
        } else {
            return ended(error);
        }
    }
    return 0;
}

int
control_connect(int folder, struct error *error)
{
    int port = socket_connect(folder, VM_CONTROL, error);

    if (port < 0 && error->number == EAGAIN)
        return error_set(error, ERROR_DEADLINE_EXCEEDED, "QEMU does not answer");
    if (port < 0 && (error->number == ECONNREFUSED || error->number == ENOENT))
        return ended(error);
    return port;
}

int
control_ask(int port, const struct driver_job *job, enum control_action action, int timeout_ms,
            struct error *error)
{
    struct control_request request = { .action = action, .wall_ms = clock_wall_ms() };
    struct control_answer answer = { 0 };

    random_bytes(&request.serial, sizeof(request.serial));
    if (send(port, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
        return ended(error);
    if (await_answer(port, job, request.serial, timeout_ms, &answer, error) < 0)
        return -1;

    if (answer.number != 0)
        return error_set(error, ERROR_INTERNAL, "the guest refuses: %s",
                         strerror((int)MIN(answer.number, INT16_MAX)));
    return 0;
}

int
control_call(int folder, const struct driver_job *job, enum control_action action, int timeout_ms,
             struct error *error)
{
    cleanup_fd int port = control_connect(folder, error);

    return port < 0 ? -1 : control_ask(port, job, action, timeout_ms, error);
}
