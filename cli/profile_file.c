/* The keys of a file are the fields of the messages, so descriptors drive both directions. */
#include "cli/profile_file.h"

#include <ctype.h>

#include "base/text.h"
#include "base/yaml_tree.h"
#include "cli/policy.h"
#include "policy/policy.h"
#include "policy/schema.h"
#include "proto/time.h"

static void *read_message(struct arena *, const ProtobufCMessageDescriptor *,
                          const struct yaml_node *, struct error *);

const char *
profile_word(struct arena *arena, const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *named = protobuf_c_enum_descriptor_get_value(type, value);

    if (named == NULL || value == 0)
        return "";

    char *word =
        arena_strdup(arena, named->name + strlen(type->values[0].name) - strlen("UNSPECIFIED"));
    for (char *at = word; *at != '\0'; at++)
        *at = (char)tolower((uint8_t)*at);
    return word;
}

static const char *
key_of(const ProtobufCFieldDescriptor *field, struct arena *arena)
{
    bool is_period = field->descriptor == &duration__descriptor;

    return is_period ? arena_printf(arena, "%s_seconds", field->name) : field->name;
}

static int
read_word(struct arena *arena, const ProtobufCEnumDescriptor *type, const struct yaml_node *node,
          int *value, struct error *error)
{
    struct strings words = { 0 };
    size_t index;

    for (unsigned i = 1; i < type->n_values; i++)
        strings_add(&words, arena, profile_word(arena, type, type->values[i].value));
    if (yaml_choice(node, words.items, words.count, &index, error) < 0)
        return -1;

    *value = type->values[index + 1].value;
    return 0;
}

static int
read_value(struct arena *arena, const ProtobufCFieldDescriptor *field, const struct yaml_node *node,
           void *value, struct error *error)
{
    uint64_t number = 0;
    bool flag = false;
    int result;

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return yaml_text(node, value, error);
    case PROTOBUF_C_TYPE_ENUM:
        return read_word(arena, field->descriptor, node, value, error);
    case PROTOBUF_C_TYPE_UINT64:
        return yaml_number(node, 0, INT64_MAX, value, error);
    case PROTOBUF_C_TYPE_UINT32:
        result = yaml_number(node, 0, UINT32_MAX, &number, error);
        *(uint32_t *)value = (uint32_t)number;
        return result;
    case PROTOBUF_C_TYPE_BOOL:
        result = yaml_bool(node, &flag, error);
        *(protobuf_c_boolean *)value = flag;
        return result;
    default:
        *(void **)value = read_message(arena, field->descriptor, node, error);
        return *(void **)value == NULL ? -1 : 0;
    }
}

static int
read_field(struct arena *arena, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
           const struct yaml_node *node, struct error *error)
{
    if (node == NULL || node->kind == YAML_NULL)
        return 0;
    if (!field_is_repeated(field))
        return read_value(arena, field, node, field_member(message, field), error);
    if (yaml_expect(node, field_is_map(field) ? YAML_MAP : YAML_LIST, error) < 0)
        return -1;

    /* Every list in a profile is of texts or of messages. */
    void **items = arena_alloc(arena, node->count, sizeof(void *));
    *(void ***)field_member(message, field) = items;
    *(size_t *)field_quantifier(message, field) = node->count;

    for (const struct yaml_node *item = node->first; item != NULL; item = item->next) {
        if (read_value(arena, field, item, items++, error) < 0)
            return -1;
    }
    return 0;
}

static void *
read_fields(struct arena *arena, const ProtobufCMessageDescriptor *type,
            const struct yaml_node *node, struct error *error)
{
    void *message = wire_new(arena, type);
    struct strings keys = { 0 };

    for (unsigned i = 0; i < type->n_fields; i++)
        strings_add(&keys, arena, key_of(&type->fields[i], arena));
    if (yaml_check_keys(node, keys.items, keys.count, error) < 0)
        return NULL;

    for (unsigned i = 0; i < type->n_fields; i++) {
        if (read_field(arena, message, &type->fields[i], yaml_get(node, keys.items[i]), error) < 0)
            return NULL;
    }
    return message;
}

static void *
read_message(struct arena *arena, const ProtobufCMessageDescriptor *type,
             const struct yaml_node *node, struct error *error)
{
    uint64_t seconds;

    if (type == &duration__descriptor) {
        if (yaml_number(node, 0, UINT32_MAX, &seconds, error) < 0)
            return NULL;
        return duration_from_ms(arena, (int64_t)seconds * 1000);
    }

    if (type == &provider_profile__annotations_entry__descriptor) {
        struct map_entry *entry = wire_new(arena, type);

        entry->key = node->key;
        return yaml_text(node, &entry->value, error) < 0 ? NULL : entry;
    }

    if (type == &network_binary__descriptor && node->kind == YAML_SCALAR) {
        NetworkBinary *binary = wire_new(arena, type);

        binary->path = node->text;
        return binary;
    }

    if (type == &network_binary__descriptor || type == &network_endpoint__descriptor)
        return policy_read_part(arena, type, node, error);
    return read_fields(arena, type, node, error);
}

ProviderProfile *
profile_parse(struct arena *arena, const char *file_name, struct slice text, struct error *error)
{
    const struct yaml_node *document =
        yaml_tree_parse(arena, file_name, text.data, text.size, error);

    return document == NULL ? NULL
                            : read_message(arena, &provider_profile__descriptor, document, error);
}

static json_t *write_message(struct arena *, const ProtobufCMessage *);

/* NULL for what is at its default. */
static json_t *
write_value(struct arena *arena, const ProtobufCFieldDescriptor *field, const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return text_empty(*(const char *const *)value) ? NULL
                                                       : json_string(*(const char *const *)value);
    case PROTOBUF_C_TYPE_MESSAGE:
        return *(void *const *)value == NULL ? NULL : write_message(arena, *(void *const *)value);
    case PROTOBUF_C_TYPE_UINT64:
        return *(const uint64_t *)value == 0 ? NULL
                                             : json_integer((json_int_t) * (const uint64_t *)value);
    default:
        break;
    }

    uint32_t number = *(const uint32_t *)value;
    if (number == 0)
        return NULL;
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        return json_string(profile_word(arena, field->descriptor, (int)number));
    return field->type == PROTOBUF_C_TYPE_BOOL ? json_true() : json_integer(number);
}

static json_t *
write_field(struct arena *arena, const void *message, const ProtobufCFieldDescriptor *field)
{
    if (!field_is_repeated(field))
        return write_value(arena, field, field_member(message, field));

    void **items = *(void ***)field_member(message, field);
    size_t count = *(const size_t *)field_quantifier(message, field);
    if (count == 0)
        return NULL;
    if (field_is_map(field))
        return document_map((struct map_entry *const *)items, count);

    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, write_value(arena, field, &items[i]));
    return list;
}

static json_t *
write_message(struct arena *arena, const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;

    if (type == &duration__descriptor)
        return json_integer(duration_to_ms((const Duration *)message) / 1000);
    if (type == &network_binary__descriptor)
        return json_string(((const NetworkBinary *)message)->path);

    /* Endpoints only keep their place here: a policy's writer spells them. */
    json_t *object = json_object();
    for (unsigned i = 0; type != &network_endpoint__descriptor && i < type->n_fields; i++)
        json_object_set_new(object, key_of(&type->fields[i], arena),
                            write_field(arena, message, &type->fields[i]));
    return object;
}

json_t *
profile_document(struct context *context, const ProviderProfile *profile, struct error *error)
{
    NetworkPolicyRule rule = NETWORK_POLICY_RULE__INIT;

    rule.name = "profile";
    rule.endpoints = profile->endpoints;
    rule.n_endpoints = profile->n_endpoints;

    json_auto_t *policy = policy_document(context, policy_of_rule(&context->arena, &rule), error);
    if (policy == NULL)
        return NULL;

    json_t *document = write_message(&context->arena, &profile->base);
    const json_t *written = json_object_get(json_object_get(policy, "network_policies"), rule.name);
    json_object_set(document, "endpoints", json_object_get(written, "endpoints"));
    return document;
}
