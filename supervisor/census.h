/* The sandbox's live processes, all but the supervisor, as /proc shows them. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

/* From the quietest to the busiest. A process is as busy as its busiest thread. */
enum activity {
    ACTIVITY_ENDED,
    ACTIVITY_STOPPED,
    ACTIVITY_TRACED,    /* stopped until a debugger lets it go on */
    ACTIVITY_IN_KERNEL, /* in a wait that a stop does not interrupt, as in vfork or fsync */
    ACTIVITY_RUNNING,   /* or in any other wait */
};

struct process {
    pid_t pid;
    pid_t parent;
    enum activity activity;
};

struct census {
    struct process *processes; /* by pid */
    size_t count;
};

#define cleanup_census CLEANUP(census_free)

/* Fills a zeroed census, which is to be freed even after a failure. */
int census_take(struct census *, struct error *);
void census_free(struct census *);

/* NULL if there is none. */
const struct process *census_find(const struct census *, pid_t);
