#include "gateway/nudge.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"

#define INTERVAL_NS (20L * 1000 * 1000)

/* Older glibc has no public name for it. */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

static timer_t ticker;

static void
nudged(UNUSED int number)
{
}

int
nudge_open(struct error *error)
{
    const struct sigaction action = { .sa_handler = nudged, .sa_flags = SA_RESTART };
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG };
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGURG);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);

    event.sigev_notify_thread_id = gettid();
    if (sigaction(SIGURG, &action, NULL) < 0 || timer_create(CLOCK_MONOTONIC, &event, &ticker) < 0)
        return error_errno(error, "cannot make the event loop's timer");
    return 0;
}

void
nudge_set(bool is_on)
{
    const struct timespec interval = { .tv_nsec = is_on ? INTERVAL_NS : 0 };

    (void)timer_settime(ticker, 0, &(struct itimerspec){ interval, interval }, NULL);
}
