/*
 * A snapshot is an image that is committed from the sandbox's container, and a folder among the
 * driver's, snapshots/ID, for what an image leaves out: share.h's image.json, and Docker's volumes.
 * The folder is made first and removed last.
 *
 * The image is not for anyone to name, since it is a workspace's and comes with terms.
 */
#pragma once

#include "drivers/engine/api.h"

#define SNAPSHOT_LABEL "nacre.snapshot"

/* Whether an image, as the engine lists or describes it, is a snapshot or was built on one. */
bool snapshot_is_image(const json_t *image);

/* The description of the snapshot's image. */
json_t *snapshot_image(struct engine_client *, const char *id, struct error *);

/* Gives a new container, by its path in the API, the rest of its snapshot. It may be repeated. */
int snapshot_furnish(struct engine_client *, const char *container_path,
                     const struct driver_sandbox *, struct error *);
