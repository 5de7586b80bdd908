/*
 * From the disk to entries. These block, and use the same memory whatever they read.
 *
 * A path that fails becomes an entry with an error. The caller flushes the batcher at the end.
 */
#pragma once

#include "files/batch.h"

/* These three follow a link at `path`, and take a relative one from the working folder. */
void send_status(struct batcher *, const char *path);
void send_listing(struct batcher *, const char *path);
void send_file(struct batcher *, const char *path, uint64_t offset, uint64_t length);

/* Is asked about each entry of a tree before it is opened. `path` is relative to the tree. */
typedef bool send_filter(void *context, const char *path, bool is_folder);

/*
 * Sends `source` under the name `name`, with all that is below it, following no link. If the name
 * is "", the source is a folder or a link to one, and only what it holds is sent. The filter may
 * be NULL, and gets the batcher's context.
 */
void send_tree(struct batcher *, const char *source, const char *name, send_filter *);
