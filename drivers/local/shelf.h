/*
 * Snapshots, for a driver whose sandboxes have the folders of layout.h. Each is a folder with the
 * same LOCAL_FILES or LOCAL_DISK, and holds the same image. nacre-launcher does the copying.
 *
 * drivers/driver.h says what the operations promise. A sandbox's `folder` is open and locked.
 */
#pragma once

#include "drivers/driver.h"
#include "drivers/image/image.h"

/* It does not change once it is open, and needs no closing. */
struct shelf {
    const struct driver_settings *settings;
    const char *launcher;
    struct image_cache *images;
};

int shelf_open(struct shelf *, const struct driver_settings *, const char *launcher,
               struct image_cache *, struct error *);

int shelf_put(const struct shelf *, struct driver_job *, const char *sandbox_id, int folder,
              const struct driver_snapshot *, struct error *);

/* Gives a new sandbox its snapshot's image, then the disk, and last the files. Each comes whole. */
int shelf_take(const struct shelf *, struct driver_job *, const struct driver_sandbox *, int folder,
               struct error *);

int shelf_remove(const struct shelf *, struct driver_job *, const char *id, struct error *);
int shelf_list(const struct shelf *, struct driver_job *, struct strings *ids, struct error *);
