/*
 * The cache's folder, as the files that fill it see it:
 *
 *     names.json                 each name, with the id of its image
 *     holds/HOLDER               a link to nowhere, whose text is an id
 *     unpacked/HEX/root/         an image's files
 *     unpacked/HEX/root.ext4     the same as a file system, once a machine has needed it
 *     unpacked/HEX/image.json    its size, USER, WORKDIR and ENV
 *     scratch/                   what is being made or removed
 *     staged/UUID                a root file system as a tar, until it is unpacked
 *
 * An image's id is the SHA-256 of its configuration, which has the digests of its layers. That of
 * a staged one is the SHA-256 of its UUID.
 */
#pragma once

#include "drivers/image/image.h"
#include "drivers/image/names.h"
#include "drivers/image/unpack.h"

/* A new folder that is removed with all that it holds, unless it is committed. */
struct draft {
    struct image_cache *cache;
    const char *path;
    struct unpacking unpacking;
};

#define cleanup_draft CLEANUP(cache_discard_draft)

int cache_open_draft(struct image_cache *, struct driver_job *, struct draft *, struct error *);
void cache_discard_draft(struct draft *); /* takes a zeroed one */

/* Makes the draft the claimed image, durably. */
int cache_commit_draft(struct draft *, const char *id, json_t *configuration, struct error *);

/* A file with no name, on the cache's disk. */
int cache_open_scratch_file(struct image_cache *, struct error *);

/*
 * Waits until no other thread has claimed the image, and then returns whether it is unpacked, or
 * -1. A claimed image is kept even without a name or a holder.
 */
int cache_claim(struct image_cache *, struct driver_job *, const char *id, struct error *);
void cache_unclaim(struct image_cache *, const char *id);

/* Gives the claimed image the names, and the holder unless that is NULL. */
int cache_keep(struct image_cache *, const char *id, const struct strings *names,
               const char *holder, struct error *);

/* Removes the image if nothing keeps it. */
void cache_collect(struct image_cache *, const char *id);

/* Holds the image of that name or id. Returns whether there is one, or -1. */
int cache_hold_named(struct image_cache *, const char *name, const char *holder, struct error *);
