/*
 * Shared folders in a container.
 *
 * An engine cannot show a folder's files under another owner, so commands run as the owner of the
 * writable folders. It also mounts by name, and follows links on both sides: we look for links
 * before each start, and the supervisor confirms that it got the folders that we judged.
 */
#pragma once

#include "drivers/engine/api.h"

int binds_admit(const struct engine_client *, const struct driver_sandbox *, struct error *);

/* `container` is its path in the API. */
int binds_check_start(struct engine_client *, const char *container, const struct driver_sandbox *,
                      struct error *);

/* Sets the link's `folders`. */
void binds_describe(const struct driver_sandbox *, struct driver_link *, struct arena *);

bool binds_are_writable(const struct driver_sandbox *);
