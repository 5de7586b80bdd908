/*
 * A queue of bytes: append at the back, consume from the front, each in amortised constant time.
 *
 * A zeroed buffer is empty and ready. Bytes from a peer enter through buffer_read or
 * buffer_append_capped, which take the cap; the plain appends are for what we make ourselves.
 * Any call that adds bytes may move the ones already there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct buffer {
    uint8_t *data; /* the first byte not yet consumed */
    size_t size;
    uint8_t *allocation;
    size_t capacity;
};

/* Bytes that someone else owns. */
struct slice {
    const uint8_t *data;
    size_t size;
};

#define cleanup_buffer CLEANUP(buffer_free)

void buffer_append(struct buffer *, const void *data, size_t size);
void buffer_append_text(struct buffer *, const char *text);
void buffer_printf(struct buffer *, const char *format, ...) PRINTF(2, 3);

/* Appends nothing and returns false if the buffer would then hold more than `cap` bytes. */
bool buffer_append_capped(struct buffer *, const void *data, size_t size, size_t cap);

/* Returns room for `size` more bytes; buffer_commit then says how many were put there. */
uint8_t *buffer_reserve(struct buffer *, size_t size);
void buffer_commit(struct buffer *, size_t size);

void buffer_consume(struct buffer *, size_t size);

/* Consumes `size` bytes of `from` and appends them to `to`, without a copy where it can. */
void buffer_move(struct buffer *to, struct buffer *from, size_t size);

/* The contents with a NUL behind them, valid until the next change. */
char *buffer_text(struct buffer *);

/* One read(2), retried on EINTR. Fails with ENOBUFS if the buffer holds `cap` bytes already. */
ssize_t buffer_read(struct buffer *, int fd, size_t cap);

/* One write(2), retried on EINTR, which consumes what it wrote. */
ssize_t buffer_write(struct buffer *, int fd);

/* Frees the memory and leaves the buffer empty. */
void buffer_free(struct buffer *);
