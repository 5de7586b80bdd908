#include "proto/map.h"

#include <assert.h>

#include "proto/field.h"

static size_t
find(struct map_entry *const *entries, size_t count, const char *key)
{
    size_t i = 0;

    while (i < count && !text_equal(entries[i]->key, key))
        i++;
    return i;
}

const char *
map_get(struct map_entry *const *entries, size_t count, const char *key)
{
    size_t place = find(entries, count, key);

    return place < count ? entries[place]->value : NULL;
}

static const ProtobufCFieldDescriptor *
map_field(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);

    assert(field != NULL && field_is_map(field));
    return field;
}

void
map_put(struct arena *arena, ProtobufCMessage *message, const char *field_name, const char *key,
        const char *value)
{
    const ProtobufCFieldDescriptor *field = map_field(message, field_name);
    struct map_entry ***entries = field_member(message, field);
    size_t *count = field_quantifier(message, field);
    struct map_entry **copy = arena_alloc(arena, *count + 1, sizeof(struct map_entry *));
    for (size_t i = 0; i < *count; i++)
        copy[i] = (*entries)[i];

    size_t place = find(copy, *count, key);
    copy[place] = wire_new(arena, field->descriptor);
    copy[place]->key = key;
    copy[place]->value = value;

    *entries = copy;
    *count = MAX(*count, place + 1);
}

void
map_replace(struct arena *arena, ProtobufCMessage *message, const char *field_name,
            struct map_entry *const *entries, size_t count)
{
    const ProtobufCFieldDescriptor *field = map_field(message, field_name);
    struct map_entry **copy = arena_alloc(arena, count + 1, sizeof(struct map_entry *));

    for (size_t i = 0; i < count; i++) {
        copy[i] = wire_new(arena, field->descriptor);
        copy[i]->key = entries[i]->key;
        copy[i]->value = entries[i]->value;
    }
    *(struct map_entry ***)field_member(message, field) = copy;
    *(size_t *)field_quantifier(message, field) = count;
}
