/*
 * The event loop. Whatever happens to one of a task's sockets, look-ups or deadlines runs the whole
 * task, which looks at all of its parts and does what can be done. No part calls back into another,
 * so nothing is freed under a caller's feet.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "policy/address.h"

#define LOOKUP_MAX_ADDRESSES 8

void loop_open(void);
_Noreturn void loop_run(void);

/* For a program that holds the sockets of more than one sandbox: see base/nudge.h. */
int loop_nudge(struct error *);

/* Steady milliseconds, as of the start of this turn. */
int64_t loop_now(void);

/* A task may free itself, and its watches and look-ups, while it runs. */
struct task *task_new(void (*run)(void *context), void *context);
void task_free(struct task *);

/* Whether the deadline has passed. If not, the task will run again no later than that. */
bool task_due(struct task *, int64_t deadline_ms);

/* Runs the task in the next turn. */
void task_wake(struct task *);

/* The loop sets the two flags, and the owner clears them. A broken socket sets both. */
struct watch {
    int fd;
    bool readable;
    bool writable;
};

/* Takes the descriptor and makes it non-blocking. watch_close closes it, and takes NULL. */
struct watch *watch_open(struct task *, int fd);
void watch_want(struct watch *, bool read, bool write);
void watch_close(struct watch *);

struct lookup {
    bool done;
    const char *failure; /* why there is no address */
    struct address addresses[LOOKUP_MAX_ADDRESSES];
    size_t count;
};

/* Resolves on another thread. An address is done at once. lookup_free takes NULL. */
struct lookup *lookup_start(struct task *, const char *host);
void lookup_free(struct lookup *);
