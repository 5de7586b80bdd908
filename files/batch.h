/*
 * File entries (proto/nacre/file_entries.proto), gathered into batches of about one chunk.
 *
 * This folder is the one implementation of reading and writing files in bulk. The supervisor runs
 * it on a sandbox's files and the CLI on the user's, and neither trusts the other's entries.
 */
#pragma once

#include <stdbool.h>

#include "nacre/file_entries.pb-c.h"
#include "proto/wire.h"

#define BATCH_CHUNK (512 * KIB)
#define BATCH_MAX_SIZE (4 * MIB)
#define BATCH_MAX_ENTRIES 1024
#define BATCH_MAX_DEPTH 256

/* Starts as { .emit, .context }. Once `emit` has returned false, nothing more is emitted. */
struct batcher {
    bool (*emit)(void *context, const FileBatch *);
    void *context;
    bool stopped;

    /*
     * Optional. Emits a batch whose last entry has only the size of its data, which is to be moved
     * from the file. Returns 0; the errno if it had to pad what the file gave; or -1 to stop.
     */
    int (*emit_from)(void *context, const FileBatch *, int fd);

    struct arena arena;
    FileEntry *entries[BATCH_MAX_ENTRIES];
    size_t count;
    size_t text_size;
    uint8_t *data;
    size_t data_size;
};

#define cleanup_batcher CLEANUP(batcher_free)
void batcher_free(struct batcher *);

/* The entry is valid until the next is added. */
FileEntry *batcher_add(struct batcher *, const char *path);

void batcher_set_target(struct batcher *, FileEntry *, const char *link_target);

/* Fills the newest entry with one read(2) of at most `most` bytes, and returns as that does. */
ssize_t batcher_read(struct batcher *, int fd, uint64_t most);

/*
 * Instead of batcher_read, if there is an `emit_from` and the batch has no data: emits it now, with
 * the file's next BATCH_CHUNK bytes in the newest entry. Returns 0 or an errno.
 */
int batcher_flush_from(struct batcher *, int fd);

/* Adds a failure, named after the errno. A NULL message is the errno's own. */
void batcher_fail(struct batcher *, const char *path, int number, const char *message);

void batcher_flush(struct batcher *);

/*
 * Gives a batch its form on a pipe (Files in link.proto): `output`, and after it `tail`. That is
 * the last entry's data, which in a large file is nearly all of the batch, and so is never copied.
 */
int batch_pack(const FileBatch *, struct buffer *output, struct slice *tail, struct error *);

/*
 * Returns 1 and consumes a batch, 0 if the input holds only a part of one, or -1. The last entry's
 * data lasts until something is added to the input.
 */
int batch_unpack(struct buffer *input, struct arena *, FileBatch **, struct error *);

/* After batch_unpack has given 0: how much to read, so as to take little of the next batch. */
size_t batch_wanted(const struct buffer *input);

/* Whether it is names with single slashes between them, of which none is "." or "..". */
bool batch_path_is_plain(const char *path);
