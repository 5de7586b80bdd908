/* The drivers that this gateway runs, and the jobs that keep their work off the event loop. */
#pragma once

#include "config/gateway.h"
#include "drivers/driver.h"

/* The callbacks of driver_settings. `changed` is moved onto the loop. */
struct drivers_events {
    void (*changed)(struct driver *, const char *sandbox_id);
    const char *(*route)(void *context, const char *sandbox_id, struct arena *);
};

/* The store must be open. */
int drivers_open(const struct gateway_config *, const struct drivers_events *, struct error *);

/* Cancels every job, closes the drivers once the last has ended, and then runs `done`. */
void drivers_close(void (*done)(void *context), void *context);

/* In the order of --drivers, so the first is the default. */
size_t drivers_count(void);
struct driver *drivers_at(size_t index);

/* NULL, with an error that lists them, if this gateway does not run it. */
struct driver *drivers_get(const char *name, struct error *);

struct job {
    struct driver_job work;
    struct driver *driver;
    void *context;

    /* What the job's `run` returned, and why. */
    int result;
    struct error error;
    void *output; /* for `run` to set, in work.arena */

    const struct job_type *type;
    LIST_ENTRY(job) entry;
};

struct job_type {
    /* On a thread of its own: it may read only what does not change meanwhile. */
    int (*run)(struct job *);

    /* On the loop. The job is freed after `done`. `progressed` may be NULL. */
    void (*progressed)(struct job *, const char *reason, const char *message);
    void (*done)(struct job *);
};

struct job *job_start(const struct job_type *, struct driver *, void *context);
