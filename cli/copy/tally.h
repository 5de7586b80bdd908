/* What a transfer has moved and what it could not, for its progress line and its last words. */
#pragma once

#include "cli/progress.h"
#include "files/batch.h"

/* Starts as { .verb }, and perhaps with a total. */
struct tally {
    const char *verb; /* "Upload" or "Download" */
    uint64_t total;   /* bytes, where they are known in advance */
    uint64_t files;
    uint64_t bytes;
    uint64_t failures;
    struct progress progress;
};

/*
 * Counts the entries, and reports those that failed or cannot be copied. `folder` is where their
 * paths start, such as "work:/tmp", or just the side that they are on: "work:" or "".
 */
void tally_add(struct tally *, const char *folder, const FileBatch *);

void tally_show(struct tally *);

/* Prints the sums, or fails if any path did. */
int tally_finish(struct tally *, struct error *);
