/* Building an image from a Dockerfile on this machine, in the driver that --driver names. */
#pragma once

#include "cli/context.h"

/*
 * `path` is a Dockerfile, or a folder with one. Its folder is sent, less what .dockerignore names.
 * Returns the image's name, which is `name`, or for NULL one that the path decides.
 */
const char *build_image(struct context *, const char *path, const char *name, struct error *);

/*
 * The image that a --from means: for a path, what is built from it; for a bare name, the one in
 * OPENSHELL_COMMUNITY_REGISTRY if that is set; and else the text itself.
 */
const char *build_if_path(struct context *, const char *from, struct error *);
