/*
 * Writing to an inherited descriptor without blocking on a slow reader.
 *
 * O_NONBLOCK is not the way: it belongs to the open file, which the shell and the rest of a
 * pipeline share, and they would meet EAGAIN while we run and after we are killed.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct sink {
    int fd; /* to poll for POLLOUT while anything is pending */
    struct buffer pending;

    enum {
        SINK_FILE,
        SINK_PIPE,
        SINK_SOCKET,
        SINK_OTHER
    } kind;
};

void sink_open(struct sink *, int fd);

/* Drops what is pending, and leaves the inherited descriptor open. */
void sink_close(struct sink *);

/* Writes what can be written now, and keeps the rest pending. These return -1 with errno. */
int sink_write(struct sink *, const void *data, size_t size);
int sink_flush(struct sink *);
