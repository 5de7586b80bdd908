#include "proto/check.h"

#include <assert.h>

#include "base/table.h"
#include "proto/field.h"
#include "proto/path.h"
#include "proto/record.h"

/* In one message type of our schema. */
#define MAX_FIELDS 64

/*
 * What protobuf-c spends on a record: a slot in an array and the rounding of an allocation. Past
 * the first few of a message, which it notes on the stack, it also keeps 32 bytes in slabs that
 * double. A number in a packed array takes only its slot.
 */
#define RECORD_COST 40
#define RECORDS_ON_STACK 16
#define SLAB_COST 64
#define PACKED_COST 8

/* Arguments, paths and variables are bytes to the kernel, and must reach it unchanged. */
static const struct {
    const char *message;
    const char *field;
} raw_fields[] = {
    { "openshell.v1.ExecSandboxRequest", "command" },
    { "openshell.v1.ExecSandboxRequest", "workdir" },
    { "openshell.v1.ExecSandboxRequest.EnvironmentEntry", "key" },
    { "openshell.v1.ExecSandboxRequest.EnvironmentEntry", "value" },
    { "nacre.link.v1.Exec", "command" },
    { "nacre.link.v1.Exec", "workdir" },
    { "nacre.link.v1.Exec", "environment" },
};

struct check {
    size_t overhead;
    size_t depth;
    struct error *error;
};

/* What one message has shown so far. */
struct seen {
    uint32_t counts[MAX_FIELDS]; /* by the field's place in the descriptor */
    struct table map_keys;       /* "NUMBER KEY" */
};

static int check_nested(struct check *, const ProtobufCMessageDescriptor *, struct slice,
                        const struct path *);

static int
refuse(struct check *check, const struct path *path, const char *reason)
{
    error_set(check->error, ERROR_INVALID_ARGUMENT, "%s", reason);
    return path_blame(path, check->error);
}

static int
charge(struct check *check, size_t cost, const struct path *path)
{
    check->overhead += cost;
    if (check->overhead <= CHECK_MAX_OVERHEAD)
        return 0;

    error_set(check->error, ERROR_RESOURCE_EXHAUSTED,
              "the message has too many items: they would take over %zu MiB to hold",
              CHECK_MAX_OVERHEAD / MIB);
    return path_blame(path, check->error);
}

static ProtobufCWireType
wire_type_of(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_SFIXED32:
    case PROTOBUF_C_TYPE_FLOAT:
        return PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return PROTOBUF_C_WIRE_TYPE_64BIT;
    default:
        return PROTOBUF_C_WIRE_TYPE_VARINT;
    }
}

static bool
is_raw(const ProtobufCMessageDescriptor *owner, const ProtobufCFieldDescriptor *field)
{
    for (size_t i = 0; i < COUNT(raw_fields); i++) {
        if (text_equal(raw_fields[i].field, field->name) &&
            text_equal(raw_fields[i].message, owner->name))
            return true;
    }
    return false;
}

static int
check_string(struct check *check, const ProtobufCMessageDescriptor *owner, struct slice text,
             const struct path *path)
{
    if (memchr(text.data, '\0', text.size) != NULL)
        return refuse(check, path, "must not contain a NUL byte");
    if (!is_raw(owner, path->field) && !text_is_utf8(text.data, text.size))
        return refuse(check, path, "is not valid UTF-8");
    return 0;
}

static int
check_packed(struct check *check, struct slice numbers, const struct path *path)
{
    uint64_t number;

    if (wire_type_of(path->field) != PROTOBUF_C_WIRE_TYPE_VARINT)
        return charge(check, numbers.size, path);

    while (numbers.size > 0) {
        if (!record_read_varint(&numbers, &number))
            return refuse(check, path, "holds a broken number");
        if (charge(check, PACKED_COST, path) < 0)
            return -1;
    }
    return 0;
}

/* The entry has been checked already. */
static int
check_map_key(struct check *check, struct seen *seen, struct slice entry, const struct path *path)
{
    cleanup_buffer struct buffer key = { 0 };
    struct record record;

    buffer_printf(&key, "%u ", path->field->id);
    size_t start = key.size;
    while (record_read(&entry, &record)) {
        if (record.number == 1)
            buffer_append(&key, record.bytes.data, record.bytes.size);
    }

    if (table_put(&seen->map_keys, buffer_text(&key), seen) == NULL)
        return 0;

    char shown[64];
    text_escape(shown, sizeof(shown), buffer_text(&key) + start);
    error_set(check->error, ERROR_INVALID_ARGUMENT, "the key \"%s\" appears twice", shown);
    return path_blame(path, check->error);
}

/* The members of a oneof count as one field: the first. */
static size_t
place_of(const ProtobufCMessageDescriptor *owner, const ProtobufCFieldDescriptor *field)
{
    if (!field_is_in_oneof(field))
        return field - owner->fields;

    size_t place = 0;
    while (owner->fields[place].quantifier_offset != field->quantifier_offset)
        place++;
    return place;
}

static int
check_field(struct check *check, const ProtobufCMessageDescriptor *owner, struct seen *seen,
            const struct record *record, const struct path *path)
{
    const ProtobufCFieldDescriptor *field = path->field;

    /* No encoder does this, and readers disagree on what it means. */
    if (path->index > 0 && !field_is_repeated(field))
        return refuse(check, path, "is set twice, or with a field that excludes it");

    if (record->type != wire_type_of(field)) {
        if (field_is_repeated(field) && record_is_bytes(record))
            return check_packed(check, record->bytes, path);
        return refuse(check, path, "has the wrong wire type; was it made from another schema?");
    }

    if (field->type == PROTOBUF_C_TYPE_STRING)
        return check_string(check, owner, record->bytes, path);
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return 0;

    if (check_nested(check, field->descriptor, record->bytes, path) < 0)
        return -1;
    return field_is_map(field) ? check_map_key(check, seen, record->bytes, path) : 0;
}

static int
check_records(struct check *check, const ProtobufCMessageDescriptor *descriptor, struct seen *seen,
              struct slice rest, const struct path *parent)
{
    struct record record;

    for (size_t count = 0; rest.size > 0; count++) {
        if (!record_read(&rest, &record)) {
            error_set(check->error, ERROR_INVALID_ARGUMENT,
                      "not a well-formed %s: a field is broken or cut short",
                      descriptor->short_name);
            return path_blame(parent, check->error);
        }

        if (charge(check, RECORD_COST + (count < RECORDS_ON_STACK ? 0 : SLAB_COST), parent) < 0)
            return -1;

        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, record.number);
        if (field == NULL)
            continue;

        struct path path = { parent, field, seen->counts[place_of(descriptor, field)]++ };
        if (check_field(check, descriptor, seen, &record, &path) < 0)
            return -1;
    }
    return 0;
}

static int
check_nested(struct check *check, const ProtobufCMessageDescriptor *descriptor, struct slice bytes,
             const struct path *path)
{
    assert(descriptor->n_fields <= MAX_FIELDS);

    if (check->depth == CHECK_MAX_DEPTH) {
        error_set(check->error, ERROR_INVALID_ARGUMENT, "is nested more than %d messages deep",
                  CHECK_MAX_DEPTH);
        return path_blame(path, check->error);
    }
    if (charge(check, descriptor->sizeof_message, path) < 0)
        return -1;

    struct seen seen = { 0 };
    check->depth++;
    int result = check_records(check, descriptor, &seen, bytes, path);
    check->depth--;
    table_free(&seen.map_keys, NULL);
    return result;
}

int
check_message(const ProtobufCMessageDescriptor *descriptor, struct slice bytes, struct error *error)
{
    struct check check = { .error = error };

    return check_nested(&check, descriptor, bytes, NULL);
}
