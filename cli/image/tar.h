/*
 * The headers of a tar in GNU's format. They are written by hand because loading libarchive, and
 * all that it links, would slow the start of every command.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

#define TAR_BLOCK_SIZE 512

/* For a file, folder or link, which gets root as its owner. `target` is a link's, or "". */
void tar_append_header(struct buffer *, const char *path, const struct stat *, const char *target);

/* How many zeros follow contents of that size. */
size_t tar_padding(uint64_t size);
