/* The open driver, as its own files see it. Only the trial and the images change. */
#pragma once

#include <sys/types.h>

#include "config/vm.h"
#include "drivers/driver.h"
#include "drivers/local/hierarchies.h"
#include "drivers/local/shelf.h"
#include "drivers/vm/trial.h"

struct vm {
    struct driver driver;
    struct arena arena;

    const char *keeper;
    const char *kernel; /* the folder's absolute path */
    int folder;         /* open on the driver's own */
    int sandboxes;      /* open on LOCAL_SANDBOXES */

    /* Whom QEMU runs as. */
    uid_t uid;
    gid_t gid;

    struct hierarchies hierarchies;
    struct trial trial;
    struct image_cache *images;
    struct shelf shelf;
};

static inline struct vm *
vm_of(struct driver *driver)
{
    return CONTAINER_OF(driver, struct vm, driver);
}
