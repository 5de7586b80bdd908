#include "gateway/audit/fields.h"

#include <inttypes.h>

#include "nacre/file_entries.pb-c.h"
#include "proto/field.h"
#include "proto/map.h"
#include "proto/messages.h"
#include "proto/time.h"

#define MAX_DEPTH 6

static bool
is_safe(const ProtobufCFieldDescriptor *field)
{
    static const char *names[] = {
        "binary_path",
        "chunk_id",
        "credential_key",
        "driver",
        "file_name",
        "host",
        "id",
        "image",
        "model_id",
        "name",
        "new_name",
        "path",
        "paths",
        "port",
        "principal_subject",
        "provider",
        "providers",
        "provider_name",
        "read_only",
        "read_write",
        "root",
        "route_name",
        "rule_name",
        "service",
        "setting_key",
        "snapshot",
        "target_port",
        "type",
        "workload_template",
    };

    return strings_contain(&(struct strings){ .items = names, .count = COUNT(names) }, field->name);
}

static void
add(struct audit_entry *entry, const char *path, const char *value)
{
    if (!text_empty(value)) {
        cleanup_free char *argument = xasprintf("%s=%s", path, value);

        audit_add_argument(entry, argument);
    }
}

/* NULL for a default, and for what is not shown. */
static const char *
show(const ProtobufCFieldDescriptor *field, const void *member, struct arena *arena)
{
    const ProtobufCEnumValue *named;

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return is_safe(field) ? *(const char *const *)member : NULL;
    case PROTOBUF_C_TYPE_BOOL:
        return *(const protobuf_c_boolean *)member ? "true" : NULL;
    case PROTOBUF_C_TYPE_ENUM:
        named = protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)member);
        return named == NULL || named->value == 0 ? NULL : named->name;
    case PROTOBUF_C_TYPE_UINT32:
        return is_safe(field) && *(const uint32_t *)member != 0
                   ? arena_printf(arena, "%u", *(const uint32_t *)member)
                   : NULL;
    default:
        return NULL;
    }
}

static void
add_scalars(struct audit_entry *entry, const ProtobufCMessage *message,
            const ProtobufCFieldDescriptor *field, const char *path)
{
    cleanup_arena struct arena arena = { 0 };
    const void *member = field_member(message, field);
    const void *quantifier = field_quantifier(message, field);

    if (!field_is_repeated(field)) {
        if (!field_is_in_oneof(field) || *(const uint32_t *)quantifier == field->id)
            add(entry, path, show(field, member, &arena));
    } else if (field->type == PROTOBUF_C_TYPE_STRING && is_safe(field)) {
        for (size_t i = 0; i < *(const size_t *)quantifier && audit_has_room(entry); i++)
            add(entry, path, (*(const char *const *const *)member)[i]);
    }
}

static void add_message(struct audit_entry *, const ProtobufCMessage *, const char *path,
                        int depth);

/* Our own annotations are settings, such as a lease or a shared folder. */
static void
add_pair(struct audit_entry *entry, const ProtobufCMessage *message, const char *path, int depth)
{
    const ProtobufCFieldDescriptor *fields = message->descriptor->fields;
    const struct map_entry *pair = (const struct map_entry *)message;
    size_t count;

    if (fields[0].type != PROTOBUF_C_TYPE_STRING)
        return;

    if (text_equal(path, "annotations") && text_after(pair->key, "nacre/") != NULL)
        add(entry, pair->key, pair->value);
    else
        add(entry, path, pair->key);

    ProtobufCMessage **value = field_messages(message, &fields[1], &count);
    if (count > 0)
        add_message(entry, *value, path, depth);
}

static void
add_field(struct audit_entry *entry, const ProtobufCMessage *message,
          const ProtobufCFieldDescriptor *field, const char *path, int depth)
{
    size_t count;
    ProtobufCMessage **children = field_messages(message, field, &count);

    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        add_scalars(entry, message, field, path);
    for (size_t i = 0; i < count && audit_has_room(entry); i++)
        (field_is_map(field) ? add_pair : add_message)(entry, children[i], path, depth + 1);
}

static void
add_message(struct audit_entry *entry, const ProtobufCMessage *message, const char *path, int depth)
{
    cleanup_arena struct arena arena = { 0 };

    /* These come in every message of a stream, and so are for its handler to add. */
    if (message->descriptor == &file_entry__descriptor)
        return;

    if (message->descriptor == &duration__descriptor) {
        add(entry, path,
            arena_printf(&arena, "%" PRId64 "ms", duration_to_ms((const Duration *)message)));
        return;
    }

    for (unsigned i = 0; i < message->descriptor->n_fields && depth <= MAX_DEPTH; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];

        add_field(entry, message, field,
                  depth == 0 ? field->name : arena_printf(&arena, "%s.%s", path, field->name),
                  depth);
    }
}

void
audit_add_fields(struct audit_entry *entry, const void *message)
{
    if (audit_has_room(entry))
        add_message(entry, message, "", 0);
}
