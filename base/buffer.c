#include "base/buffer.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"

#define READ_MIN (4 * KIB)

static size_t
consumed(const struct buffer *buffer)
{
    return buffer->allocation == NULL ? 0 : (size_t)(buffer->data - buffer->allocation);
}

static size_t
room(const struct buffer *buffer)
{
    return buffer->capacity - consumed(buffer) - buffer->size;
}

uint8_t *
buffer_reserve(struct buffer *buffer, size_t size)
{
    assert(size < SIZE_MAX / 4);

    /* Sliding down is paid for by the bytes consumed, so it waits until they outnumber the rest. */
    if (room(buffer) < size && consumed(buffer) > 0 && consumed(buffer) >= buffer->size)
        buffer->data = memmove(buffer->allocation, buffer->data, buffer->size);

    if (room(buffer) < size || buffer->allocation == NULL) {
        size_t offset = consumed(buffer);

        buffer->capacity = MAX(offset + buffer->size + size, 2 * buffer->capacity + 64);
        buffer->allocation = xreallocarray(buffer->allocation, 1, buffer->capacity);
        buffer->data = buffer->allocation + offset;
    }
    return buffer->data + buffer->size;
}

void
buffer_commit(struct buffer *buffer, size_t size)
{
    assert(size <= room(buffer));
    buffer->size += size;
}

void
buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer_commit(buffer, size);
}

bool
buffer_append_capped(struct buffer *buffer, const void *data, size_t size, size_t cap)
{
    if (size > cap || buffer->size > cap - size)
        return false;
    buffer_append(buffer, data, size);
    return true;
}

void
buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void
buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_append_text(buffer, text);
}

void
buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size -= size;
    buffer->data = buffer->size == 0 ? buffer->allocation : buffer->data + size;
}

void
buffer_move(struct buffer *to, struct buffer *from, size_t size)
{
    /* A few bytes are copied, so that a large allocation stays where it is filled. */
    if (to->size == 0 && size == from->size && size > READ_MIN) {
        struct buffer empty = *to;

        *to = *from;
        *from = empty;
    } else if (size > 0) {
        buffer_append(to, from->data, size);
        buffer_consume(from, size);
    }
}

char *
buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->data;
}

ssize_t
buffer_read(struct buffer *buffer, int fd, size_t cap)
{
    if (buffer->size >= cap) {
        errno = ENOBUFS;
        return -1;
    }

    uint8_t *end = buffer_reserve(buffer, MIN(cap - buffer->size, READ_MIN));
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, end, MIN(cap - buffer->size, room(buffer))));
    if (got > 0)
        buffer_commit(buffer, (size_t)got);
    return got;
}

ssize_t
buffer_write(struct buffer *buffer, int fd)
{
    ssize_t written = TEMP_FAILURE_RETRY(write(fd, buffer->data, buffer->size));

    if (written > 0)
        buffer_consume(buffer, (size_t)written);
    return written;
}

void
buffer_free(struct buffer *buffer)
{
    free(buffer->allocation);
    *buffer = (struct buffer){ 0 };
}
