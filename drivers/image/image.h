/*
 * A cache of OCI images, unpacked and ready to lie under an overlay. It needs no engine and no
 * root.
 *
 * An image is unpacked once, into a folder named by its digest that never changes afterwards. It is
 * kept while it has a name or a holder, such as a sandbox that is running or stopped. Names and
 * holds are on disk, and a kill at any point leaves an image whole or absent.
 *
 * Every file of an image belongs to the cache's owner, who may also enter and write every folder.
 * There are no devices, FIFOs, extended attributes or setuid and setgid bits. Symbolic links are as
 * the image has them: whoever looks inside a root must resolve paths within it.
 *
 * One process uses a cache's folder at a time, from any number of threads. The calls block.
 */
#pragma once

#include <sys/types.h>

#include "drivers/driver.h"

/* The strings are in the caller's arena. */
struct image {
    const char *id;     /* sha256:... */
    const char *root;   /* the cache's folder, a slash, and more that has no comma or colon */
    const char *packed; /* the path that image_pack fills */
    uint64_t size;      /* of its files */

    const char *user;    /* or NULL */
    const char *workdir; /* or NULL */
    struct strings environment;
};

/* The link to a sandbox that runs this image. */
static inline struct driver_link
image_link(const struct image *image, int fd)
{
    return (struct driver_link){
        .fd = fd,
        .user = image->user,
        .workdir = image->workdir,
        .environment = image->environment,
    };
}

/*
 * Makes the folder if need be, and clears away what a killed process left half done. Those who open
 * one folder share one cache. Only one thread opens and closes.
 */
struct image_cache *image_cache_open(const char *folder, uid_t owner, gid_t group, struct error *);

/* Takes NULL. */
void image_cache_close(struct image_cache *);

/* For a driver's `staging_folder`. */
const char *image_staging_folder(const struct image_cache *, struct arena *);

/*
 * Finds or pulls the image, and keeps it until `holder`, which must be a file name, releases it.
 * A holder that has an image already keeps that one, whatever has become of the name.
 */
int image_hold(struct image_cache *, struct driver_job *, const char *name, enum pull_policy,
               const char *holder, struct error *);

/* The same in place of `old`, which the holder has now, and still has after an error or a kill. */
int image_hold_instead(struct image_cache *, struct driver_job *, const char *name,
                       enum pull_policy, const char *holder, const struct image *old,
                       struct error *);

/* Gives `holder` the image that `other` holds, if there is one. */
int image_hold_same(struct image_cache *, const char *other, const char *holder, struct error *);

/* Returns 1 with the holder's image, 0 if it holds none, or -1. */
int image_held(struct image_cache *, struct arena *, const char *holder, struct image *,
               struct error *);

/* Makes a held image's ext4 file system, to be mounted read-only, unless it has one. */
int image_pack(struct image_cache *, struct driver_job *, const struct image *, struct error *);

/* Holding nothing is no error. */
int image_release(struct image_cache *, const char *holder, struct error *);

/* These four are the operations of the same names in drivers/driver.h. */
int image_list(struct image_cache *, struct driver_job *, struct driver_images *, struct error *);
int image_pull(struct image_cache *, struct driver_job *, const char *name, struct error *);
int image_load(struct image_cache *, struct driver_job *, int archive_fd, struct strings *names,
               struct error *);
int image_remove(struct image_cache *, struct driver_job *, const char *name, struct error *);
