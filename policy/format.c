/* From messages to YAML, by the schema's tables. The recursion is as deep as the schema. */
#include <assert.h>
#include <yaml.h>

#include "base/yaml_tree.h"
#include "policy/canonical.h"
#include "policy/policy.h"
#include "policy/schema.h"

static void write_field(yaml_emitter_t *, const ProtobufCMessage *, const struct schema_key *);
static void write_message(yaml_emitter_t *, const ProtobufCMessage *);

/* Takes the result of the call that made the event. Text is valid, so only memory can run out. */
static void
emit(yaml_emitter_t *emitter, yaml_event_t *event, int made)
{
    bool emitted = made && yaml_emitter_emit(emitter, event);

    assert(emitted);
}

static void
write_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;

    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, true, true,
                                      style));
}

static void
write_text(yaml_emitter_t *emitter, const char *text)
{
    write_scalar(emitter, text,
                 yaml_needs_quotes(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

static void
open_collection(yaml_emitter_t *emitter, bool map)
{
    yaml_event_t event;

    emit(emitter, &event,
         map ? yaml_mapping_start_event_initialize(&event, NULL, NULL, true, 0)
             : yaml_sequence_start_event_initialize(&event, NULL, NULL, true, 0));
}

static void
close_collection(yaml_emitter_t *emitter, bool map)
{
    yaml_event_t event;

    emit(emitter, &event,
         map ? yaml_mapping_end_event_initialize(&event)
             : yaml_sequence_end_event_initialize(&event));
}

static void
write_number(yaml_emitter_t *emitter, uint32_t number)
{
    cleanup_free char *digits = xasprintf("%u", number);

    write_scalar(emitter, digits, YAML_PLAIN_SCALAR_STYLE);
}

static void
write_value(yaml_emitter_t *emitter, const struct schema_key *key,
            const ProtobufCFieldDescriptor *field, const void *value)
{
    if (field_is_map(field)) {
        const struct schema_entry *entry = *(const void *const *)value;

        write_text(emitter, entry->key);
        write_message(emitter, entry->value);
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        write_message(emitter, *(const void *const *)value);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        write_text(emitter, *(const char *const *)value);
    } else if (field->type == PROTOBUF_C_TYPE_ENUM) {
        write_text(emitter, key->words[*(const uint32_t *)value - 1]);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
        write_scalar(emitter, *(const protobuf_c_boolean *)value ? "true" : "false",
                     YAML_PLAIN_SCALAR_STYLE);
    } else {
        write_number(emitter, *(const uint32_t *)value);
    }
}

/* A file needs one of `port` and `ports`, of `json_rpc` and `mcp`, and of `tool` and `params`. */
static bool
is_redundant(const ProtobufCMessage *message, const struct schema_key *key)
{
    const NetworkEndpoint *endpoint = (const NetworkEndpoint *)message;

    if (message->descriptor != &network_endpoint__descriptor)
        return text_equal(key->name, "params");
    return text_equal(key->name, endpoint->n_ports > 1 ? "port" : "ports") ||
           (text_equal(key->name, "json_rpc") && endpoint->mcp != NULL);
}

/* The value of `json_rpc` or `mcp`. */
static void
write_rpc_options(yaml_emitter_t *emitter, const NetworkEndpoint *endpoint)
{
    const struct schema_key *key = schema_of(&mcp_options__descriptor)->keys;

    open_collection(emitter, true);
    if (endpoint->json_rpc_max_body_bytes > 0) {
        write_text(emitter, SCHEMA_BODY_LIMIT);
        write_number(emitter, endpoint->json_rpc_max_body_bytes);
    }
    for (; endpoint->mcp != NULL && key->name != NULL; key++)
        write_field(emitter, &endpoint->mcp->base, key);
    close_collection(emitter, true);
}

static void
write_field(yaml_emitter_t *emitter, const ProtobufCMessage *message, const struct schema_key *key)
{
    const ProtobufCFieldDescriptor *field = schema_field(schema_of(message->descriptor), key);
    size_t count = schema_count(message, field);

    if (count == 0 || is_redundant(message, key))
        return;

    write_text(emitter, key->name);
    if (text_equal(key->name, "json_rpc") || text_equal(key->name, "mcp")) {
        write_rpc_options(emitter, (const NetworkEndpoint *)message);
        return;
    }
    if (text_equal(key->name, "tool")) {
        write_message(emitter, (*(struct schema_entry **)schema_value(message, field, 0))->value);
        return;
    }

    if (field_is_repeated(field))
        open_collection(emitter, field_is_map(field));
    for (size_t i = 0; i < count; i++)
        write_value(emitter, key, field, schema_value(message, field, i));
    if (field_is_repeated(field))
        close_collection(emitter, field_is_map(field));
}

static void
write_message(yaml_emitter_t *emitter, const ProtobufCMessage *message)
{
    const L7QueryMatcher *matcher = (const L7QueryMatcher *)message;

    if (message->descriptor == &l7_query_matcher__descriptor && matcher->n_any == 0) {
        write_text(emitter, matcher->glob);
        return;
    }

    open_collection(emitter, true);
    for (const struct schema_key *key = schema_of(message->descriptor)->keys; key->name; key++)
        write_field(emitter, message, key);
    close_collection(emitter, true);
}

static int
collect(void *buffer, unsigned char *data, size_t size)
{
    buffer_append(buffer, data, size);
    return 1;
}

char *
policy_format(struct arena *arena, const SandboxPolicy *policy)
{
    cleanup_arena struct arena scratch = { 0 };
    cleanup_buffer struct buffer text = { 0 };
    yaml_emitter_t emitter;
    yaml_event_t event;

    must_allocate(yaml_emitter_initialize(&emitter) ? &emitter : NULL);
    yaml_emitter_set_output(&emitter, collect, &text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);

    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true));
    write_message(&emitter, &canonical_policy(&scratch, policy)->base);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, true));
    emit(&emitter, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&emitter);

    return arena_strdup(arena, buffer_text(&text));
}
