/*
 * A commit leaves a container's volumes out, so a snapshot keeps each as a tar in its folder.
 * Docker writes and reads them, within the container's root: we never look inside.
 */
#pragma once

#include "drivers/engine/api.h"

/* These are save_volumes and restore_volumes of struct engine_kind. */
int archives_save(struct engine_client *, const char *container_path, const struct driver_sandbox *,
                  const char *folder, struct error *);
int archives_restore(struct engine_client *, const char *container_path,
                     const struct driver_sandbox *, const char *folder, struct error *);
