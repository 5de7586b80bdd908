/*
 * Finding the folder that an entry of a tree belongs in, with no way out of the tree.
 *
 * Each folder is opened from its parent and never through a link, so neither a hostile entry nor
 * one that changes under us leads elsewhere. The folders of the last path stay open, which makes
 * an entry beside the one before it free. Functions fail with -1 and errno.
 */
#pragma once

#include "files/batch.h"

struct folder {
    int fd;
    char *name;
    bool is_new; /* we made it, so it holds nothing that could be lost */

    /* Set when it is left: it must be writable until then, and writing changes its time. */
    int mode; /* or -1 */
    int64_t modified_ns;
};

/* Zeroed, it has no root. */
struct place {
    struct folder folders[BATCH_MAX_DEPTH + 1];
    size_t depth;
};

/* Makes the root if it is missing. Links in this path are followed. */
int place_open(struct place *, const char *root);

/* Enters the folder at the first `length` bytes of a plain path, making those that are missing. */
struct folder *place_enter(struct place *, const char *path, size_t length);

/* Gives the innermost folder the entry's mode and time, once it is left. */
void place_describe(struct place *, const FileEntry *);

void place_close(struct place *);

/* For an open file or folder. 0 leaves the time as it is. */
int place_set_time(int fd, int64_t modified_ns);
