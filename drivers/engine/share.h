/*
 * A sandbox's files on the host. In the driver's folder:
 *
 *     nacre-supervisor            a copy, so that moving the programs strands no container
 *     hosts                       an /etc/hosts for sandboxes
 *     ID/image.json               the image's USER, WORKDIR and ENV
 *     ID/share/nacre-supervisor   hard links to those two, renewed before each start and
 *     ID/share/hosts              mounted read-only
 *     ID/share/link/              mounted; the supervisor makes link.sock in it
 *
 * An engine that runs as neither root nor the gateway's user cannot enter the driver's folder. For
 * it, ID/share is a symbolic link to a folder in /var/tmp that only that user is let into.
 */
#pragma once

#include <sys/stat.h>

#include "drivers/engine/engine.h"

#define SHARE_MAX_SUPERVISOR (64 * MIB)
#define SHARE_SOCKET "link.sock"

struct share {
    const char *supervisor;
    const char *hosts;
    const char *link_folder;
};

/* Brings the files that all sandboxes share up to date. */
int share_install(const struct driver_settings *, struct error *);

/* Makes whatever is missing of the share, and gives its paths as the engine is to mount them. */
int share_prepare(struct share *, struct arena *, const struct driver_settings *,
                  const struct engine_address *, const char *id, struct error *);

/* The sandbox's folder in the driver's. */
const char *share_home(struct arena *, const struct driver_settings *, const char *id);

/* The link's folder by a path that is good for the gateway, whether or not the engine is up. */
const char *share_link_folder(struct arena *, const struct driver_settings *, const char *id);

int share_save_image(const struct driver_settings *, const char *id, const json_t *image,
                     struct error *);

/* Copies image.json from one folder to another. An `owner` becomes the link's former user. */
int share_copy_image(const char *from, const char *to, const struct stat *owner, struct error *);

/* Fills in all of the link but its descriptor. */
int share_load_image(struct driver_link *, struct arena *, const struct driver_settings *,
                     const char *id, struct error *);

int share_remove(const struct driver_settings *, const char *id, struct error *);

/* Adds the ids that have a folder, as keys of the object. */
int share_list(const struct driver_settings *, json_t *ids, struct error *);
