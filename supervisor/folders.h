/* The folders that commands work in, which an image may lack or may choose badly. */
#pragma once

#include "base/path.h"
#include "nacre/link.pb-c.h"
#include "supervisor/account.h"

#define DEFAULT_WORKDIR "/sandbox"

/*
 * Makes /tmp and /sandbox if they are missing, and returns the working folder: the image's where
 * it is safe to write to, else /sandbox. The user is given it, but not what it holds.
 * What is in the `shared` folders keeps its owner. `link_folder` may be NULL. No command is
 * running.
 */
const char *folders_prepare(const char *image_workdir, const char *link_folder,
                            const struct strings *shared, const struct account *, struct arena *,
                            struct error *);

int folders_confirm(const Link__SharedFolder *, struct error *);

/* Whether the right to write there would be the right to change the system. `path` is canonical. */
bool path_is_system(const char *path);
