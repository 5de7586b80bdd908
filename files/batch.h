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

/* Adds a failure, named after the errno. A NULL message is the errno's own. */
void batcher_fail(struct batcher *, const char *path, int number, const char *message);

void batcher_flush(struct batcher *);

/* On a pipe, a batch follows its size in four bytes, big-endian. */
int batch_pack(const FileBatch *, struct buffer *output, struct error *);

/* Returns 1 and consumes a batch, 0 if the input holds only a part of one, or -1. */
int batch_unpack(struct buffer *input, struct arena *, FileBatch **, struct error *);

/* Whether it is names with single slashes between them, of which none is "." or "..". */
bool batch_path_is_plain(const char *path);
