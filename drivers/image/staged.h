/* Images from staged root file systems: plain tars, as `docker export` writes them. */
#pragma once

#include "drivers/image/cache.h"

/*
 * Unpacks the file of that name in the staging folder, for the holder alone. The file is used up,
 * unless the job is cancelled and so may be repeated.
 */
int staged_hold(struct image_cache *, struct driver_job *, const char *file, const char *holder,
                struct error *);
