/*
 * The host's side of shared folders. These block.
 *
 * A folder is named by its real path, and no link on that path is ever followed. So a path that
 * has been judged by its text cannot be made to lead elsewhere afterwards.
 */
#pragma once

#include <sys/stat.h>

#include "drivers/driver.h"

/* Fails unless the path leads to a folder, through no link. */
int shared_examine(const char *host, struct stat *, struct error *);

/*
 * Refuses a folder that holds, or lies in, anything of the gateway's, its clients' or an engine's.
 * A driver calls this before each start, since the host may have changed.
 */
int shared_check(const struct driver_settings *, const struct mount_list *, struct error *);
