#include "drivers/vm/guest/requests.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/clock.h"
#include "drivers/vm/guest/sandbox.h"
#include "drivers/vm/guest/system.h"
#include "drivers/vm/layout.h"

static int port = -1;
static int frozen = -1; /* open on the disk while that is frozen */

int
requests_open(struct error *error)
{
    port = system_open_port(GUEST_CONTROL_PORT, error);
    if (port < 0)
        return -1;

    /* poll would never block while no gateway is connected. */
    if (fcntl(port, F_SETOWN, getpid()) < 0 || fcntl(port, F_SETFL, O_NONBLOCK | O_ASYNC) < 0)
        return error_errno(error, "cannot watch the control port");
    return 0;
}

/* Returns 0 or an errno. */
static int
freeze(void)
{
    cleanup_fd int disk = open(SANDBOX_DISK, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (disk < 0 || ioctl(disk, FIFREEZE, 0) < 0)
        return errno;
    frozen = take_fd(&disk);
    return 0;
}

void
requests_thaw(void)
{
    if (frozen >= 0)
        (void)ioctl(frozen, FITHAW, 0);
    close_fd(&frozen);
}

/* Only forward: a request may have waited through the boot, and its time with it. */
static void
catch_up(int64_t wall_ms)
{
    const struct timespec time = { wall_ms / 1000, wall_ms % 1000 * 1000000 };

    if (wall_ms > clock_wall_ms())
        (void)clock_settime(CLOCK_REALTIME, &time);
}

bool
requests_answer(void)
{
    struct control_request request;
    ssize_t got;

    while ((got = system_read_port(port, &request, sizeof(request))) == sizeof(request)) {
        struct control_answer answer = { .serial = request.serial };
        bool was_frozen = frozen >= 0;

        requests_thaw();
        catch_up(request.wall_ms);
        if (request.action == CONTROL_STOP)
            return false;

        if (request.action == CONTROL_FREEZE)
            answer.number = (uint64_t)freeze();
        else if (request.action == CONTROL_THAW)
            answer.number = was_frozen ? 0 : ESTALE;
        else if (request.action != CONTROL_GREET)
            answer.number = ENOSYS;

        if (write(port, &answer, sizeof(answer)) != sizeof(answer))
            requests_thaw();
    }

    if (got == 0)
        requests_thaw();
    return true;
}
