/*
 * From entries, which are not trusted, to the disk. These block.
 *
 * A file is written under a temporary name beside its target, and renamed once its last piece is
 * in. So a reader, or a transfer that is cut off, finds the old file or the new one and never a
 * part. A path that fails is reported, and the rest go on.
 */
#pragma once

#include "files/batch.h"

struct receiver;

/*
 * With a root, paths must be plain and nothing is written outside it (files/place.h). With NULL
 * they mean what they would to open(2). Returns NULL if the root cannot be made, which is reported
 * as the path ".".
 */
struct receiver *receiver_open(const char *root, struct batcher *failures);

/* An entry with an error drops the file in progress. One of the kind OTHER is passed over. */
void receiver_take(struct receiver *, const FileEntry *);

/* Drops and reports a file that is unfinished. Takes NULL. */
void receiver_close(struct receiver *);
