/*
 * Protobuf's encoding at its lowest level: a message is a row of records, each a field's number and
 * one value. Nothing here knows of a schema.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

struct record {
    uint32_t number;
    ProtobufCWireType type;
    uint64_t integer;   /* of a varint */
    struct slice bytes; /* of any other value, inside the input */
};

/* These take one item from the front of *rest. If it is broken they return false and take none. */
bool record_read(struct slice *rest, struct record *);
bool record_read_varint(struct slice *rest, uint64_t *value);

static inline bool
record_is_integer(const struct record *record)
{
    return record->type == PROTOBUF_C_WIRE_TYPE_VARINT;
}

/* Text, bytes, a message or packed numbers. */
static inline bool
record_is_bytes(const struct record *record)
{
    return record->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}

void record_write_integer(struct buffer *, uint32_t number, uint64_t value);
void record_write_bytes(struct buffer *, uint32_t number, struct slice);
void record_write_text(struct buffer *, uint32_t number, const char *text);

/* Writes the records gathered in `body` as a message, and frees them. */
void record_write_message(struct buffer *, uint32_t number, struct buffer *body);
