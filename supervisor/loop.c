#include "supervisor/loop.h"

#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

#define ACCEPT_PAUSE_MS 100

static int epoll_fd = -1;

/* The earliest first. */
static TAILQ_HEAD(timers, timer) timers = TAILQ_HEAD_INITIALIZER(timers);

void
loop_open(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0)
        log_fatal("cannot make an event loop: %s", strerror(errno));
}

void
watch_set(struct watch *watch, uint32_t events)
{
    struct epoll_event event = { .events = events, .data.ptr = watch };
    int change = watch->events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;

    if (events == watch->events)
        return;

    /* Waiting for no events would still report a hang-up, without end. */
    if (epoll_ctl(epoll_fd, events == 0 ? EPOLL_CTL_DEL : change, watch->fd, &event) < 0)
        log_fatal("cannot watch a descriptor: %s", strerror(errno));
    watch->events = events;
}

void
watch_close(struct watch *watch)
{
    watch_set(watch, 0);
    close_fd(&watch->fd);
}

void
timer_stop(struct timer *timer)
{
    if (timer->running)
        TAILQ_REMOVE(&timers, timer, entry);
    timer->running = false;
}

void
timer_start(struct timer *timer, uint64_t delay_ms)
{
    timer_stop(timer);
    timer->deadline_ms = clock_steady_ms() + (int64_t)MIN(delay_ms, INT64_MAX / 2);
    timer->running = true;

    struct timer *earlier = TAILQ_LAST(&timers, timers);
    while (earlier != NULL && earlier->deadline_ms > timer->deadline_ms)
        earlier = TAILQ_PREV(earlier, timers, entry);

    if (earlier == NULL)
        TAILQ_INSERT_HEAD(&timers, timer, entry);
    else
        TAILQ_INSERT_AFTER(&timers, earlier, timer, entry);
}

static void
resume_accepting(struct timer *timer)
{
    watch_set(&CONTAINER_OF(timer, struct listener, pause)->watch, EPOLLIN);
}

int
listener_accept(struct listener *listener, struct sockaddr *peer, socklen_t *size)
{
    int fd = accept4(listener->watch.fd, peer, size, SOCK_NONBLOCK | SOCK_CLOEXEC);

    /* Out of descriptors or memory, the listener stays readable: do not spin on it. */
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        watch_set(&listener->watch, 0);
        listener->pause.due = resume_accepting;
        timer_start(&listener->pause, ACCEPT_PAUSE_MS);
    }
    return fd;
}

/* Runs the first timer if it is due, and returns how long the loop may sleep. */
static int
run_timer(void)
{
    struct timer *first = TAILQ_FIRST(&timers);

    if (first == NULL)
        return -1;

    int64_t left_ms = first->deadline_ms - clock_steady_ms();
    if (left_ms > 0)
        return (int)MIN(left_ms, INT_MAX);

    timer_stop(first);
    first->due(first);
    return 0;
}

void
loop_run(void)
{
    for (;;) {
        struct epoll_event event;

        if (epoll_wait(epoll_fd, &event, 1, run_timer()) == 1) {
            struct watch *watch = event.data.ptr;

            watch->ready(watch);
        }
    }
}
