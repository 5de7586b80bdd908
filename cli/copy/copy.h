/*
 * Copying files and folders to and from a sandbox, over the Files service.
 *
 * A path that fails is reported on stderr and the rest go on; the transfer then fails at its end.
 */
#pragma once

#include "cli/context.h"

#define FILES(name) METHOD("nacre.v1.Files", name, file_batch)

/* Fails unless `source` is something that can be uploaded. */
int copy_check_source(const char *source, struct error *);

/* A NULL destination is the sandbox's working folder. Heeds --no-git-ignore. */
int copy_upload(struct context *, const char *sandbox, const char *source, const char *destination,
                struct error *);

int copy_download(struct context *, const char *sandbox, const char *source,
                  const char *destination, struct error *);

/* The same check and upload, for each --upload PATH[:DESTINATION] of the command line. */
int copy_check_requested(struct context *, struct error *);
int copy_requested(struct context *, const char *sandbox, struct error *);

/* The sandbox's entry for a path, which may hold an error of its own. */
const FileEntry *copy_stat(struct context *, const char *sandbox, const char *path, struct error *);

/* The last name in a path, or "" if it ends in none, as ".", ".." and "/" do. */
const char *copy_last_name(struct arena *, const char *path);
