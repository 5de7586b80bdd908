#include "proto/wire.h"

#include <assert.h>
#include <string.h>

#include "proto/check.h"
#include "proto/field.h"

#define LARGE_MESSAGE (32 * KIB)

struct cursor {
    ProtobufCBuffer base;
    uint8_t *next;
};

static void *
allocate(void *arena, size_t size)
{
    return arena_reserve(arena, size);
}

static void
leave_to_arena(UNUSED void *arena, UNUSED void *allocation)
{
}

/* An encoder may leave out a map's value if it is empty, and protobuf-c then leaves it NULL. */
static void
fill_map_values(ProtobufCMessage *message, bool is_entry, struct arena *arena)
{
    for (size_t i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        size_t count;
        ProtobufCMessage **children = field_messages(message, field, &count);

        if (is_entry && field->type == PROTOBUF_C_TYPE_MESSAGE && count == 0)
            *children = wire_new(arena, field->descriptor);
        for (size_t j = 0; j < count; j++)
            fill_map_values(children[j], field_is_map(field), arena);
    }
}

static void *
unpack(const ProtobufCMessageDescriptor *descriptor, struct slice bytes, struct arena *arena)
{
    ProtobufCAllocator allocator = { allocate, leave_to_arena, arena };
    ProtobufCMessage *message =
        protobuf_c_message_unpack(descriptor, &allocator, bytes.size, bytes.data);

    if (message != NULL)
        fill_map_values(message, false, arena);
    return message;
}

void *
wire_unpack(const ProtobufCMessageDescriptor *descriptor, struct slice bytes, struct arena *arena,
            struct error *error)
{
    if (check_message(descriptor, bytes, error) < 0)
        return NULL;

    void *message = unpack(descriptor, bytes, arena);
    if (message == NULL)
        error_set(error, ERROR_INVALID_ARGUMENT, "not a well-formed %s", descriptor->short_name);
    return message;
}

static void
append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    struct cursor *cursor = CONTAINER_OF(buffer, struct cursor, base);

    if (size > 0)
        cursor->next = mempcpy(cursor->next, data, size);
}

void
wire_pack_into(const void *message, uint8_t *data, size_t size)
{
    struct cursor cursor = { { append }, data };

    /* The plain way moves each inner message again to make room for its length. */
    if (size < LARGE_MESSAGE)
        protobuf_c_message_pack(message, data);
    else
        protobuf_c_message_pack_to_buffer(message, &cursor.base);
}

struct slice
wire_pack(const void *message, struct arena *arena)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *data = arena_reserve(arena, size);

    wire_pack_into(message, data, size);
    return (struct slice){ data, size };
}

void *
wire_copy(const void *message, struct arena *arena)
{
    cleanup_arena struct arena scratch = { 0 };
    const ProtobufCMessage *original = message;
    void *copy = unpack(original->descriptor, wire_pack(original, &scratch), arena);

    assert(copy != NULL);
    return copy;
}

void *
wire_new(struct arena *arena, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = arena_alloc(arena, 1, descriptor->sizeof_message);

    protobuf_c_message_init(descriptor, message);
    return message;
}

static const char *
unknown_field_under(const void *message, const ProtobufCFieldDescriptor *field, struct arena *arena)
{
    size_t count;
    ProtobufCMessage **children = field_messages(message, field, &count);

    for (size_t i = 0; i < count; i++) {
        const char *rest = wire_unknown_field(children[i], arena);

        if (rest != NULL && field_is_repeated(field))
            return arena_printf(arena, "%s[%zu].%s", field->name, i, rest);
        if (rest != NULL)
            return arena_printf(arena, "%s.%s", field->name, rest);
    }
    return NULL;
}

const char *
wire_unknown_field(const void *message, struct arena *arena)
{
    const ProtobufCMessage *base = message;
    const char *path = NULL;

    if (base->n_unknown_fields > 0)
        return arena_printf(arena, "%u", base->unknown_fields[0].tag);

    for (size_t i = 0; path == NULL && i < base->descriptor->n_fields; i++)
        path = unknown_field_under(message, &base->descriptor->fields[i], arena);
    return path;
}
