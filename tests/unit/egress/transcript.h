/* Reads a connection's HTTP/1 messages and writes them out again, for comparing two readings. */
#pragma once

#include <string.h>

#include "http/http1.h"

/* It starts zeroed but for `kind`. */
struct transcript {
    enum http1_kind kind;
    struct buffer output; /* the whole messages, each body in one piece */
    struct error error;   /* why reading stopped, if `failed` */
    bool failed;

    struct arena arena;
    struct buffer input;
    struct http1_reader reader;
    struct head head;
    struct body body;
    bool has_head;
};

static inline void
transcript_write(struct transcript *self)
{
    bool chunked = self->reader.step == HTTP1_TRAILERS;
    size_t size = self->body.data.size;

    self->head.is_version_1_0 = false;
    http1_write_head(&self->output, &self->head);
    if (chunked && size > 0)
        http1_write_chunk_start(&self->output, size);
    buffer_move(&self->output, &self->body.data, size);
    if (chunked && size > 0)
        http1_write_chunk_end(&self->output);
    if (chunked)
        http1_write_last_chunk(&self->output, &self->body.trailers);

    buffer_free(&self->body.data);
    self->body = (struct body){ 0 };
    self->reader = (struct http1_reader){ 0 };
    self->has_head = false;
}

/* Returns 1 for a whole message, 0 if more must come, or -1. */
static inline int
transcript_read(struct transcript *self)
{
    if (!self->has_head) {
        int result = http1_read_head(&self->reader, self->kind, &self->input, &self->arena,
                                     &self->head, &self->error);
        if (result <= 0)
            return result;
        http1_expect_body(&self->reader, &self->head, "GET", &self->body);
        self->has_head = true;
    }

    if (http1_read_body(&self->reader, &self->input, &self->arena, &self->body, &self->error) < 0)
        return -1;
    return self->body.state == BODY_ENDED;
}

/* Gives it all of a connection's bytes, `piece` at a time. */
static inline void
transcript_take(struct transcript *self, const void *data, size_t size, size_t piece)
{
    int result = 0;

    for (size_t at = 0; at < size && result == 0; at += piece) {
        buffer_append(&self->input, (const uint8_t *)data + at, MIN(piece, size - at));
        while ((result = transcript_read(self)) > 0)
            transcript_write(self);
    }

    self->failed = result < 0;
    if (self->reader.step == HTTP1_UNTIL_CLOSE)
        transcript_write(self);
}

static inline bool
transcripts_agree(const struct transcript *one, const struct transcript *other)
{
    size_t size = one->output.size;

    return one->failed == other->failed && size == other->output.size &&
           (size == 0 || memcmp(one->output.data, other->output.data, size) == 0) &&
           (!one->failed || strcmp(one->error.message, other->error.message) == 0);
}

static inline void
transcript_free(struct transcript *self)
{
    buffer_free(&self->output);
    buffer_free(&self->input);
    buffer_free(&self->body.data);
    arena_free(&self->arena);
}
