/*
 * Unpacks a tar that nobody vouches for, plain or compressed with gzip, zstd, xz or bzip2.
 *
 * libarchive reads it, but does not write it: its writer resolves paths against the host's root,
 * where an image's links mean something else. Here each entry is made in a folder that
 * drivers/image/beneath.h found, under a name that is never followed.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define UNPACK_MAX_ENTRIES 4000000
#define UNPACK_MAX_BYTES ((uint64_t)256 << 30)

/* A folder that takes one tar after another. Nobody else may change it meanwhile. */
struct unpacking {
    int root;
    uid_t owner;
    gid_t group;
    const atomic_bool *cancelled; /* or NULL */

    /* Over all the tars, and zero at first. */
    uint64_t entries;
    uint64_t bytes;
};

/*
 * Reads `fd` to its end, and obeys whiteouts. `digest`, unless NULL, is that of the decompressed
 * tar. After an error the folder is fit only to be removed.
 */
int unpack(struct unpacking *, int fd, const char *digest, struct error *);
