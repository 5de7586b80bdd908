#include "base/nudge.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "base/macros.h"

#define INTERVAL_NS (20L * 1000 * 1000)

/* Nudging stops after this long unless more work comes, so an idle loop sleeps undisturbed. */
#define SPELL_MS 100

/* Older glibc has no public name for it. */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

static timer_t ticker;
static uv_timer_t spell;

static void
nudged(UNUSED int number)
{
}

int
nudge_open(uv_loop_t *loop, struct error *error)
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

    uv_timer_init(loop, &spell);
    return 0;
}

static void
set_ticker(long interval_ns)
{
    const struct timespec interval = { .tv_nsec = interval_ns };

    (void)timer_settime(ticker, 0, &(struct itimerspec){ interval, interval }, NULL);
}

static void
end_spell(UNUSED uv_timer_t *handle)
{
    nudge_stop();
}

void
nudge_start(void)
{
    if (spell.loop == NULL || uv_is_active((uv_handle_t *)&spell))
        return;

    set_ticker(INTERVAL_NS);
    uv_timer_start(&spell, end_spell, SPELL_MS, 0);
}

void
nudge_stop(void)
{
    uv_timer_stop(&spell);
    set_ticker(0);
}
