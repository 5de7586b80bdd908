/* Finds out whether machines can run on this host, and with which accelerator. */
#pragma once

#include <pthread.h>

#include "drivers/driver.h"
#include "drivers/vm/accelerator.h"

struct vm;

struct trial {
    struct accelerator accelerator;
    struct driver_job job;
    bool has_thread;
    pthread_t thread;
};

/* Starts in the background, so that the log has any warning and no sandbox waits. */
void trial_open(struct vm *);
void trial_close(struct vm *);

/* As accelerator_choose, but also fails if the host lacks something that a machine needs. */
int trial_verdict(struct vm *, struct error *);
