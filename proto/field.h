/* A message's fields by their descriptors, for code that works on messages of any type. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "base/text.h"

/* The field's member of the structure. */
static inline void *
field_member(const void *message, const ProtobufCFieldDescriptor *field)
{
    return (char *)message + field->offset;
}

/* The same by its name, or NULL if this type of message has no such field. */
static inline void *
field_member_named(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);

    return field == NULL ? NULL : field_member(message, field);
}

/* The n_ member of a repeated field, or the _case member of one in a oneof. */
static inline void *
field_quantifier(const void *message, const ProtobufCFieldDescriptor *field)
{
    return (char *)message + field->quantifier_offset;
}

static inline bool
field_is_repeated(const ProtobufCFieldDescriptor *field)
{
    return field->label == PROTOBUF_C_LABEL_REPEATED;
}

static inline bool
field_is_in_oneof(const ProtobufCFieldDescriptor *field)
{
    return (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) != 0;
}

/* Descriptors do not mark maps, but protoc gives their entries a known shape. */
static inline bool
field_is_map(const ProtobufCFieldDescriptor *field)
{
    const ProtobufCMessageDescriptor *entry = field->descriptor;

    return field_is_repeated(field) && field->type == PROTOBUF_C_TYPE_MESSAGE &&
           entry->n_fields == 2 && text_equal(entry->fields[0].name, "key") &&
           text_ends_with(entry->short_name, "Entry");
}

/* The messages that a field holds, as an array of *count. A field of another type holds none. */
static inline ProtobufCMessage **
field_messages(const void *message, const ProtobufCFieldDescriptor *field, size_t *count)
{
    ProtobufCMessage **member = field_member(message, field);

    *count = 0;
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return NULL;

    if (field_is_repeated(field)) {
        *count = *(size_t *)field_quantifier(message, field);
        return *(ProtobufCMessage ***)member;
    }

    if (!field_is_in_oneof(field) || *(uint32_t *)field_quantifier(message, field) == field->id)
        *count = *member != NULL;
    return member;
}
