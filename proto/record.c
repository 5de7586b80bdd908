#include "proto/record.h"

#include <string.h>

#define VARINT_MAX_SIZE ((size_t)10)
#define VARINT_MORE 0x80U
#define TYPE_BITS 3U

static bool
take(struct slice *rest, uint64_t size, struct slice *taken)
{
    if (size > rest->size)
        return false;

    *taken = (struct slice){ rest->data, size };
    rest->data += size;
    rest->size -= size;
    return true;
}

bool
record_read_varint(struct slice *rest, uint64_t *value)
{
    uint64_t sum = 0;
    struct slice digits;

    for (size_t i = 0; i < MIN(rest->size, VARINT_MAX_SIZE); i++) {
        sum |= (uint64_t)(rest->data[i] & ~VARINT_MORE) << (7 * i);
        if (rest->data[i] < VARINT_MORE) {
            *value = sum;
            return take(rest, i + 1, &digits);
        }
    }
    return false;
}

static bool
read_value(struct slice *rest, struct record *record)
{
    uint64_t size;

    switch (record->type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return record_read_varint(rest, &record->integer);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return record_read_varint(rest, &size) && take(rest, size, &record->bytes);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return take(rest, sizeof(uint32_t), &record->bytes);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return take(rest, sizeof(uint64_t), &record->bytes);
    default:
        return false;
    }
}

bool
record_read(struct slice *rest, struct record *record)
{
    struct slice after = *rest;
    uint64_t tag;

    if (!record_read_varint(&after, &tag) || tag > UINT32_MAX || tag >> TYPE_BITS == 0)
        return false;

    *record = (struct record){ .number = tag >> TYPE_BITS, .type = tag % (1U << TYPE_BITS) };
    if (!read_value(&after, record))
        return false;

    *rest = after;
    return true;
}

static void
write_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *digits = buffer_reserve(buffer, VARINT_MAX_SIZE);
    size_t count = 0;

    for (; value >= VARINT_MORE; value >>= 7U)
        digits[count++] = (uint8_t)(value | VARINT_MORE);
    digits[count++] = (uint8_t)value;
    buffer_commit(buffer, count);
}

void
record_write_integer(struct buffer *buffer, uint32_t number, uint64_t value)
{
    write_varint(buffer, number << TYPE_BITS | PROTOBUF_C_WIRE_TYPE_VARINT);
    write_varint(buffer, value);
}

void
record_write_bytes(struct buffer *buffer, uint32_t number, struct slice bytes)
{
    write_varint(buffer, number << TYPE_BITS | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    write_varint(buffer, bytes.size);
    buffer_append(buffer, bytes.data, bytes.size);
}

void
record_write_text(struct buffer *buffer, uint32_t number, const char *text)
{
    record_write_bytes(buffer, number, (struct slice){ (const uint8_t *)text, strlen(text) });
}

void
record_write_message(struct buffer *buffer, uint32_t number, struct buffer *body)
{
    record_write_bytes(buffer, number, (struct slice){ body->data, body->size });
    buffer_free(body);
}
