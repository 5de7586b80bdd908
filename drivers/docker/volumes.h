/*
 * Docker mounts a volume at each VOLUME of an image, and cannot be told not to. It follows links on
 * the way there, so a volume could cover the supervisor, and what it holds would run as root.
 */
#pragma once

#include "drivers/engine/api.h"

#define VOLUMES_MAX 64
#define VOLUMES_MAX_STEPS 64 /* names in a volume's path, with those in the links on it */

/* The container's Mounts. Their labels let us find the volumes without the container. */
json_t *volumes_labelled(const struct engine_container *);

/* Adds the path that each volume of the container really has, or refuses one as unsafe. */
int volumes_find(struct engine_client *, const char *container_path, struct strings *paths,
                 struct error *);

/* These two are check_start and sweep of struct engine_kind. */
int volumes_check(struct engine_client *, const char *container_path, struct error *);
int volumes_sweep(struct engine_client *, const char *id, struct error *);
