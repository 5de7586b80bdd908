#include "http/websocket.h"

#include <string.h>

/* In a header's first byte. */
#define FINAL 0x80
#define RESERVED 0x70
#define OPCODE 0x0f

/* In its second. The two highest lengths say that the real one follows. */
#define MASKED 0x80
#define LENGTH 0x7f
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127

#define MAX_CONTROL_SIZE 125

static int
refuse(struct error *error, const char *why)
{
    return error_set(error, ERROR_INVALID_ARGUMENT, "a WebSocket frame %s", why);
}

/* How many bytes after the first two it takes to write the length. */
static size_t
width_of(uint64_t length)
{
    return length > UINT16_MAX ? 8 : length > MAX_CONTROL_SIZE ? 2 : 0;
}

static size_t
declared_width(const uint8_t *header)
{
    unsigned length = header[1] & LENGTH;

    return length == LENGTH_IN_8_BYTES ? 8 : length == LENGTH_IN_2_BYTES ? 2 : 0;
}

static bool
is_control(const struct websocket_reader *reader)
{
    return (reader->header[0] & OPCODE) >= WEBSOCKET_CLOSE;
}

static bool
is_held(const struct websocket_reader *reader)
{
    return reader->limit > 0 && !is_control(reader);
}

static bool
fill_header(struct websocket_reader *reader, struct buffer *input, size_t wanted)
{
    if (reader->header_size < wanted && input->size > 0) {
        size_t size = MIN(wanted - reader->header_size, input->size);

        memcpy(&reader->header[reader->header_size], input->data, size);
        buffer_consume(input, size);
        reader->header_size += size;
    }
    return reader->header_size >= wanted;
}

static int
check_start(const struct websocket_reader *reader, struct error *error)
{
    unsigned opcode = reader->header[0] & OPCODE;

    if ((reader->header[0] & RESERVED) != 0)
        return refuse(error, "is compressed, or uses another extension");
    if ((reader->header[1] & MASKED) == 0)
        return refuse(error, "has no mask");
    if (opcode > (is_control(reader) ? WEBSOCKET_PONG : WEBSOCKET_BINARY))
        return refuse(error, "is of an unknown kind");

    if (is_control(reader) && (!(reader->header[0] & FINAL) || declared_width(reader->header) > 0))
        return refuse(error, "of control is long or in pieces");
    if (!is_control(reader) && reader->in_message != (opcode == WEBSOCKET_CONTINUATION))
        return refuse(error, "is out of order");
    return 0;
}

/* Returns 1 once it is whole, 0 if more must come, or -1. */
static int
read_header(struct websocket_reader *reader, struct buffer *input, struct error *error)
{
    if (!fill_header(reader, input, 2))
        return 0;
    if (check_start(reader, error) < 0)
        return -1;

    size_t width = declared_width(reader->header);
    if (!fill_header(reader, input, 2 + width + sizeof(reader->mask)))
        return 0;

    reader->length = width > 0 ? 0 : reader->header[1] & LENGTH;
    for (size_t i = 0; i < width; i++)
        reader->length = reader->length << 8 | reader->header[2 + i];
    if (width != width_of(reader->length) || reader->length > INT64_MAX)
        return refuse(error, "has a badly written length");

    memcpy(reader->mask, &reader->header[2 + width], sizeof(reader->mask));
    reader->done = 0;
    return 1;
}

static void
append_masked(struct buffer *output, struct slice bytes, const uint8_t mask[4], uint64_t offset)
{
    if (bytes.size == 0)
        return;

    uint8_t *room = buffer_reserve(output, bytes.size);
    for (size_t i = 0; i < bytes.size; i++)
        room[i] = bytes.data[i] ^ mask[(offset + i) % 4];
    buffer_commit(output, bytes.size);
}

/* Returns whether that was all of it. */
static bool
read_payload(struct websocket_reader *reader, struct buffer *input, struct buffer *output)
{
    size_t size = (size_t)MIN(reader->length - reader->done, (uint64_t)input->size);

    if (size > 0 && is_held(reader)) {
        append_masked(&reader->message, (struct slice){ input->data, size }, reader->mask,
                      reader->done);
        buffer_consume(input, size);
    } else if (size > 0) {
        buffer_move(output, input, size);
    }

    reader->done += size;
    return reader->done == reader->length;
}

enum websocket_event
websocket_read(struct websocket_reader *reader, struct buffer *input, struct buffer *output,
               struct error *error)
{
    if (!reader->in_message)
        buffer_free(&reader->message);

    for (;;) {
        if (reader->step == WEBSOCKET_IN_HEADER) {
            int result = read_header(reader, input, error);
            if (result <= 0)
                return result < 0 ? WEBSOCKET_MALFORMED : WEBSOCKET_DRAINED;

            reader->step = WEBSOCKET_AFTER_HEADER;
            if (!is_control(reader) && !reader->in_message) {
                reader->kind = reader->header[0] & OPCODE;
                reader->in_message = true;
                return WEBSOCKET_BEGUN;
            }
        }

        if (reader->step == WEBSOCKET_AFTER_HEADER) {
            if (!is_held(reader))
                buffer_append(output, reader->header, reader->header_size);
            else if (reader->length > reader->limit - reader->message.size)
                return WEBSOCKET_TOO_LARGE;
            reader->step = WEBSOCKET_IN_PAYLOAD;
        }

        if (!read_payload(reader, input, output))
            return WEBSOCKET_DRAINED;

        reader->step = WEBSOCKET_IN_HEADER;
        reader->header_size = 0;
        if (!is_control(reader) && (reader->header[0] & FINAL) != 0) {
            reader->in_message = false;
            if (is_held(reader))
                return WEBSOCKET_HELD;
        }
    }
}

void
websocket_write(const struct websocket_reader *reader, struct buffer *output,
                enum websocket_opcode opcode, struct slice payload)
{
    uint8_t header[WEBSOCKET_MAX_HEADER_SIZE] = { (uint8_t)(FINAL | opcode) };
    size_t width = width_of(payload.size);
    size_t length = width == 8 ? LENGTH_IN_8_BYTES : width == 2 ? LENGTH_IN_2_BYTES : payload.size;

    header[1] = (uint8_t)(MASKED | length);
    for (size_t i = 0; i < width; i++)
        header[2 + i] = (uint8_t)((uint64_t)payload.size >> (8 * (width - 1 - i)));

    buffer_append(output, header, 2 + width);
    buffer_append(output, reader->mask, sizeof(reader->mask));
    append_masked(output, payload, reader->mask, 0);
}

void
websocket_write_close(const struct websocket_reader *reader, struct buffer *output, uint16_t code,
                      const char *reason)
{
    uint8_t payload[MAX_CONTROL_SIZE] = { (uint8_t)(code >> 8), (uint8_t)code };
    size_t length = strnlen(reason, sizeof(payload) - sizeof(code));

    /* Not inside a character. */
    while (length > 0 && ((uint8_t)reason[length] & 0xc0) == 0x80)
        length--;

    memcpy(&payload[sizeof(code)], reason, length);
    websocket_write(reader, output, WEBSOCKET_CLOSE,
                    (struct slice){ payload, sizeof(code) + length });
}
