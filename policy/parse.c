/* From YAML to messages, by the schema's tables. The recursion is as deep as the schema. */
#include "base/yaml_tree.h"
#include "policy/policy.h"
#include "policy/protocol.h"
#include "policy/schema.h"
#include "policy/validate.h"
#include "proto/wire.h"

static void *read_message(struct arena *, const ProtobufCMessageDescriptor *,
                          const struct yaml_node *, struct error *);

static bool
is_empty_text(const struct yaml_node *node)
{
    return node->kind == YAML_SCALAR && node->text[0] == '\0';
}

/* Whether the value asks for nothing, so that its key needs no enforcing. */
static bool
is_switched_off(const struct yaml_node *node)
{
    if (node->kind != YAML_SCALAR)
        return node->count == 0;
    return is_empty_text(node) || strcasecmp(node->text, "false") == 0 ||
           text_equal(node->text, "0");
}

static int
read_text(const struct schema_key *key, const struct yaml_node *node, const char **text,
          struct error *error)
{
    struct error cause;

    if (yaml_text(node, text, error) < 0)
        return -1;

    /* Checked this early so that a wrong protocol is refused before the keys that come with it. */
    if (key->check != NULL && **text != '\0' && key->check(*text, &cause) < 0)
        return yaml_error(node, error, "%s", cause.message);
    return 0;
}

static int
read_number(const struct schema_key *key, ProtobufCType type, const struct yaml_node *node,
            uint32_t *value, struct error *error)
{
    uint64_t number = 0;
    size_t index = 0;
    bool flag = false;

    if (type == PROTOBUF_C_TYPE_BOOL) {
        if (yaml_bool(node, &flag, error) < 0)
            return -1;
        *value = flag;
    } else if (type == PROTOBUF_C_TYPE_UINT32) {
        if (yaml_number(node, 1, key->most, &number, error) < 0)
            return -1;
        *value = (uint32_t)number;
    } else if (!is_empty_text(node)) {
        if (yaml_choice(node, key->words, key->n_words, &index, error) < 0)
            return -1;
        *value = (uint32_t)index + 1;
    }
    return 0;
}

static void *
read_entry(struct arena *arena, const ProtobufCMessageDescriptor *descriptor,
           const struct yaml_node *node, struct error *error)
{
    struct schema_entry *entry = wire_new(arena, descriptor);

    entry->key = node->key;
    entry->value = read_message(arena, descriptor->fields[1].descriptor, node, error);
    return entry->value != NULL ? entry : NULL;
}

static int
read_value(struct arena *arena, const struct schema_key *key, const ProtobufCFieldDescriptor *field,
           const struct yaml_node *node, void *value, struct error *error)
{
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return read_text(key, node, value, error);
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return read_number(key, field->type, node, value, error);

    void *message = field_is_map(field) ? read_entry(arena, field->descriptor, node, error)
                                        : read_message(arena, field->descriptor, node, error);
    *(void **)value = message;
    return message != NULL ? 0 : -1;
}

/* `json_rpc` and `mcp` both hold what is a field of the endpoint itself. */
static int
read_body_limit(NetworkEndpoint *endpoint, const struct yaml_node *section, struct error *error)
{
    const struct yaml_node *node = yaml_get(section, SCHEMA_BODY_LIMIT);
    uint64_t limit;

    if (node == NULL)
        return 0;
    if (yaml_number(node, 0, PROTOCOL_MAX_BODY_SIZE, &limit, error) < 0)
        return -1;

    endpoint->json_rpc_max_body_bytes = (uint32_t)limit;
    return 0;
}

static int
read_tool(struct arena *arena, ProtobufCMessage *rule, const ProtobufCFieldDescriptor *params,
          const struct yaml_node *node, struct error *error)
{
    if (yaml_get(node->parent, "params") != NULL)
        return yaml_error(node, error, "is short for params.name: keep one");

    struct schema_entry *entry = read_entry(arena, params->descriptor, node, error);
    if (entry == NULL)
        return -1;

    entry->key = "name";
    *(void **)field_member(rule, params) = arena_copy(arena, &entry, sizeof(void *));
    *(size_t *)field_quantifier(rule, params) = 1;
    return 0;
}

static int
read_field(struct arena *arena, ProtobufCMessage *message, const struct schema_key *key,
           const struct yaml_node *node, struct error *error)
{
    const ProtobufCFieldDescriptor *field = schema_field(schema_of(message->descriptor), key);
    void *member = field_member(message, field);

    if (key->may_be_off && is_switched_off(node))
        return 0;
    if (text_equal(key->name, "tool"))
        return read_tool(arena, message, field, node, error);
    if (text_equal(key->name, "mcp") && read_body_limit((void *)message, node, error) < 0)
        return -1;
    if (text_equal(key->name, "json_rpc")) {
        if (yaml_check_keys(node, (const char *[]){ SCHEMA_BODY_LIMIT }, 1, error) < 0)
            return -1;
        return read_body_limit((void *)message, node, error);
    }

    if (field_is_in_oneof(field))
        *(uint32_t *)field_quantifier(message, field) = field->id;
    if (!field_is_repeated(field)) {
        if (field->type == PROTOBUF_C_TYPE_MESSAGE && node->kind == YAML_NULL)
            return 0;
        return read_value(arena, key, field, node, member, error);
    }

    if (yaml_expect(node, field_is_map(field) ? YAML_MAP : YAML_LIST, error) < 0)
        return -1;

    *(void **)member = arena_alloc(arena, node->count, schema_value_size(field));
    *(size_t *)field_quantifier(message, field) = node->count;

    size_t index = 0;
    for (const struct yaml_node *item = node->first; item != NULL; item = item->next) {
        if (read_value(arena, key, field, item, schema_value(message, field, index++), error) < 0)
            return -1;
    }
    return 0;
}

static int
read_key(struct arena *arena, ProtobufCMessage *message, const struct yaml_node *node,
         struct error *error)
{
    const struct schema *schema = schema_of(message->descriptor);
    const char *known[SCHEMA_MAX_KEYS];
    size_t n_known = 0;

    for (const struct schema_key *key = schema->keys; key->name != NULL; key++) {
        if (text_equal(node->key, key->name))
            return read_field(arena, message, key, node, error);
        known[n_known++] = key->name;
    }

    for (const char *const *name = schema->unenforced; name != NULL && *name != NULL; name++) {
        if (text_equal(node->key, *name))
            return is_switched_off(node) ? 0 : yaml_error(node, error, SCHEMA_NOT_ENFORCED);
    }

    if (schema->obsolete != NULL && text_equal(node->key, schema->obsolete))
        return 0;
    return yaml_unknown_key(node, known, n_known, error);
}

static void *
read_message(struct arena *arena, const ProtobufCMessageDescriptor *descriptor,
             const struct yaml_node *node, struct error *error)
{
    void *message = wire_new(arena, descriptor);

    if (descriptor == &l7_query_matcher__descriptor && node->kind == YAML_SCALAR) {
        ((L7QueryMatcher *)message)->glob = node->text;
        return message;
    }

    if (yaml_expect(node, YAML_MAP, error) < 0)
        return NULL;

    for (const struct yaml_node *child = node->first; child != NULL; child = child->next) {
        if (read_key(arena, message, child, error) < 0)
            return NULL;
    }
    return message;
}

void *
policy_read_part(struct arena *arena, const ProtobufCMessageDescriptor *descriptor,
                 const struct yaml_node *node, struct error *error)
{
    return read_message(arena, descriptor, node, error);
}

/*
 * `policy get --full` prints lines such as "Version:  3" and then "---" above the policy. They are
 * blanked rather than cut, so that errors still name the file's lines.
 */
static struct slice
without_heading(struct arena *arena, struct slice yaml)
{
    static const char *const labels[] = { "Scope",   "Version", "Hash",      "Status",
                                          "Source",  "Error",   "Global",    "Active",
                                          "Created", "Loaded",  "Config rev" };
    char *text = arena_copy(arena, yaml.data, yaml.size);
    char *line = text + (text_unmarked(text) - text);

    while (text_after(line, "---") == NULL) {
        size_t length = strcspn(line, "\r\n");
        bool known = false;

        for (size_t i = 0; i < COUNT(labels); i++) {
            const char *rest = text_after(line, labels[i]);

            known = known || (rest != NULL && rest[0] == ':');
        }
        if (!known)
            return yaml;

        memset(line, ' ', length);
        line += length + strspn(line + length, "\r\n");
    }
    return (struct slice){ (const uint8_t *)text, yaml.size };
}

SandboxPolicy *
policy_parse(struct arena *arena, const char *file_name, struct slice yaml,
             struct strings *warnings, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };

    if (yaml.size > POLICY_MAX_FILE_SIZE) {
        error_set(error, ERROR_INVALID_ARGUMENT, "%s: a policy may have at most %zu bytes",
                  file_name, POLICY_MAX_FILE_SIZE);
        return NULL;
    }

    yaml = without_heading(&scratch, yaml);
    const struct yaml_node *document =
        yaml_tree_parse(&scratch, file_name, yaml.data, yaml.size, error);
    if (document == NULL)
        return NULL;

    SandboxPolicy *policy = read_message(&scratch, &sandbox_policy__descriptor, document, error);
    if (policy == NULL)
        return NULL;

    struct review review = { arena, document, warnings, error };
    if (policy->version == 0) {
        place_refuse(PLACE_KEY(PLACE_ROOT(&review), "version"),
                     "is missing: start the file with \"version: 1\"");
        return NULL;
    }
    return validate_policy(policy, &review);
}
