/*
 * The gateway's one event loop. All of the gateway's state belongs to its thread; other threads
 * reach it only through loop_post. Nothing on the loop may block: that is what loop_work is for.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef void loop_callback(void *context);

int loop_open(struct error *);

/* Runs until loop_stop. It may be run again afterwards. */
void loop_run(void);
void loop_stop(void);

/* Runs the callback on the loop, after those posted before it. Any thread may call this. */
void loop_post(loop_callback *, void *context);

/* Runs `run` on another thread and then `done` on the loop. Past LOOP_MAX_WORKERS, work waits. */
#define LOOP_MAX_WORKERS 64
void loop_work(loop_callback *run, loop_callback *done, void *context);

/* A timer that fires once for each start. It may be freed from its own callback. */
struct timer *timer_new(loop_callback *, void *context);
void timer_start(struct timer *, uint64_t milliseconds);
void timer_stop(struct timer *);
void timer_free(struct timer *); /* takes NULL */

enum {
    POLLER_READ = 1,
    POLLER_WRITE = 2
};

/*
 * Watches a descriptor, which it makes non-blocking but does not own: free the poller first, and
 * then close it. An error or a hang-up is reported as all the events that were wanted. A poller
 * may be freed from any callback, and is not called again.
 */
struct poller *poller_new(int fd, void (*ready)(void *context, int events), void *context);
void poller_want(struct poller *, int events);
void poller_free(struct poller *); /* takes NULL */
