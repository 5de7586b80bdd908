/*
 * The main thread's event loop. It fetches one event at a time, so a callback may stop and free
 * any watch or timer. With no timer running it sleeps for good.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/macros.h"

struct watch {
    int fd;
    void (*ready)(struct watch *);
    uint32_t events; /* what the loop is waiting for; starts at 0 */
};

struct timer {
    void (*due)(struct timer *);
    bool running;
    int64_t deadline_ms;
    TAILQ_ENTRY(timer) entry;
};

/* The owner sets up the watch, and waits for EPOLLIN. */
struct listener {
    struct watch watch;
    struct timer pause;
};

void loop_open(void);
_Noreturn void loop_run(void);

/* EPOLLIN, EPOLLOUT, both, or 0 for nothing at all. Asking for the same again is free. */
void watch_set(struct watch *, uint32_t events);

/* Stops watching and closes the descriptor, which may be -1. */
void watch_close(struct watch *);

/* Calls `due` once. A timer that is running starts again. */
void timer_start(struct timer *, uint64_t delay_ms);
void timer_stop(struct timer *);

/* As accept(2), for a socket that does not block and is closed on exec. */
int listener_accept(struct listener *, struct sockaddr *peer, socklen_t *size);
