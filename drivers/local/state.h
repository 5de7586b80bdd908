/* The open driver, as its own files see it. Only host_root and the images change after the open. */
#pragma once

#include <sys/types.h>

#include "drivers/driver.h"
#include "drivers/local/hierarchies.h"
#include "drivers/local/host_root.h"
#include "drivers/local/shelf.h"

struct local {
    struct driver driver;
    struct arena arena;

    const char *launcher;
    const char *home; /* of the gateway's user, or NULL */
    int sandboxes;    /* open on LOCAL_SANDBOXES */

    /* On the host, for new sandboxes. */
    uid_t uid;
    gid_t gid;

    struct hierarchies hierarchies;
    struct host_root host_root;
    struct image_cache *images;
    struct shelf shelf;
};

static inline struct local *
local_of(struct driver *driver)
{
    return CONTAINER_OF(driver, struct local, driver);
}

/* The image that a new sandbox gets, or NULL for the host's system folders. */
static inline const char *
local_image_for(const struct local *local, const struct driver_sandbox *sandbox)
{
    return sandbox->image != NULL ? sandbox->image : local->driver.settings->default_image;
}
