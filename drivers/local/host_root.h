/*
 * The root folder of every sandbox that has no image: a made-up /etc and /dev, and places to mount
 * the rest. It is kept on disk and shared read-only, so that a start writes none of it and an idle
 * sandbox pins none of it in memory.
 */
#pragma once

#include <pthread.h>

#include "drivers/driver.h"

/* The last folder holds `python` where the host has only `python3`. */
#define HOST_ROOT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/nacre/bin"

struct host_root {
    pthread_mutex_t mutex;
    uint64_t stamp; /* of the host's files when they were last copied; 0 at first */
};

/*
 * Makes LOCAL_HOST_ROOT in the driver's folder, or brings it up to date. From any thread. Costs a
 * few stat calls unless software has been installed on the host since the last time.
 */
int host_root_refresh(struct host_root *, const struct driver_settings *, struct error *);
