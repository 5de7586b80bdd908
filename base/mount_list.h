/*
 * Shared folders as people write them, HOST:DEST[:ro], in a flag, a setting or an annotation.
 * Pure: drivers/shared.h judges what is really at HOST.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define MOUNT_LIST_MAX 16
#define MOUNT_LIST_MAX_PATH 1024

/* Both paths are absolute and tidy. */
struct mount {
    const char *host;
    const char *destination;
    bool read_only;
};

struct mount_list {
    struct mount *items;
    size_t count;
};

/* Reads one from each line that is not empty. No destination lies within another. */
int mount_list_parse(struct mount_list *, struct arena *, const char *lines, struct error *);

/* Where HOST ends in one of them, which may hold colons itself; or NULL. */
const char *mount_list_separator(const char *text);
