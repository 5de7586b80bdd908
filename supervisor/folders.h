/* The folders that commands work in, which an image may lack or may choose badly. */
#pragma once

#include "supervisor/account.h"

#define DEFAULT_WORKDIR "/sandbox"

/*
 * Makes /tmp and /sandbox if they are missing, and returns the working folder: the image's where
 * it is safe to write to, else /sandbox. The user is given it, but not what it holds.
 * `link_folder` may be NULL. No command is running.
 */
const char *folders_prepare(const char *image_workdir, const char *link_folder,
                            const struct account *, struct arena *, struct error *);

/* These go by the text alone. A folder is within itself, and a final slash changes nothing. */
bool path_is_within(const char *path, const char *folder);
bool path_is_within_any(const char *path, const struct strings *folders);

/* Whether the right to write there would be the right to change the system. `path` is canonical. */
bool path_is_system(const char *path);
