/*
 * Where a job that waits for a sandbox meets that sandbox's connection, or news of its pod,
 * whichever of them comes first. Any thread may call these.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/table.h"
#include "bridge/tls.h"

#define BERTH_UNCLAIMED_MS 5000

/* Starts zeroed, but for its lock. */
struct berths {
    pthread_mutex_t lock;
    struct table by_id;
};

#define cleanup_berth CLEANUP(berth_leave)

/* From now on, nothing for that sandbox is missed. */
struct berth *berth_enter(struct berths *, const char *id);
void berth_leave(struct berth **);

/* A connection whose peer is still there, or NULL. */
SSL *berth_take(struct berth *);

/* Returns true once something has come since the last call, or false after the time, or if
 * cancelled. */
bool berth_wait(struct berth *, int64_t milliseconds, const atomic_bool *cancelled);

/* Takes the connection, in place of any before it. Returns whether a job is there to take it. */
bool berths_park(struct berths *, const char *id, SSL *);

void berths_stir(struct berths *, const char *id);

/* Closes the connections that have waited for a job since before that time. */
void berths_expire(struct berths *, int64_t before_ms);
