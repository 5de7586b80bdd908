#include "tests/unit/proto/samples.h"

#include "proto/field.h"
#include "proto/record.h"
#include "tests/unit/unit.h"

#define MAX_DEPTH 7

static struct slice
keep(struct arena *arena, const struct buffer *buffer)
{
    return (struct slice){ arena_copy(arena, buffer->data, buffer->size), buffer->size };
}

struct slice
sample_within(struct arena *arena, uint32_t number, struct slice inner)
{
    cleanup_buffer struct buffer outer = { 0 };

    record_write_bytes(&outer, number, inner);
    return keep(arena, &outer);
}

struct slice
sample_repeated(struct arena *arena, struct slice bytes, size_t count)
{
    uint8_t *row = arena_alloc(arena, count, bytes.size);

    for (size_t i = 0; i < count; i++)
        memcpy(row + i * bytes.size, bytes.data, bytes.size);
    return (struct slice){ row, count * bytes.size };
}

static void
write_random(struct buffer *output, const ProtobufCMessageDescriptor *descriptor, int depth)
{
    static const char *const texts[] = { "", "a", "two\nlines", "\303\251t\303\251" };
    bool has_oneof = false;

    for (size_t i = 0; i < descriptor->n_fields && depth < MAX_DEPTH; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        struct buffer body = { 0 };

        if (unit_random(3) == 0 || field->type == PROTOBUF_C_TYPE_DOUBLE ||
            (has_oneof && field_is_in_oneof(field)))
            continue;
        has_oneof = has_oneof || field_is_in_oneof(field);

        if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            write_random(&body, field->descriptor, depth + 1);
            record_write_message(output, field->id, &body);
        } else if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES) {
            record_write_text(output, field->id, texts[unit_random(COUNT(texts))]);
        } else {
            record_write_integer(output, field->id, unit_random(3));
        }
    }
}

struct slice
sample_random(struct arena *arena, const ProtobufCMessageDescriptor *descriptor)
{
    cleanup_buffer struct buffer output = { 0 };

    write_random(&output, descriptor, 0);
    return keep(arena, &output);
}

bool
sample_equal(struct slice a, struct slice b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}
