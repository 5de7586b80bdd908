/*
 * A disk limit is a file system of that size in a sparse file, which the launcher mounts over the
 * sandbox's files. Only root can mount one.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define DISK_MIN_SIZE (16 * MIB)

int disk_check_size(uint64_t size, struct error *);

/* Says why a disk of that size cannot be mounted here. */
int disk_admit(uint64_t size, struct error *);

/* Makes LOCAL_DISK in the sandbox's folder unless it is there. It appears whole or not at all. */
int disk_make(int folder, uint64_t size, uid_t, gid_t, struct error *);
