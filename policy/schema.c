#include "policy/schema.h"

#include <assert.h>

#include "policy/protocol.h"
#include "policy/values.h"

#define WORDS(array) .words = (array), .n_words = COUNT(array)
#define OFF .may_be_off = true

static const char *const tls_words[] = { "skip", "terminate", "passthrough" };
static const char *const enforcement_words[] = { "enforce", "audit" };
static const char *const access_words[] = { "read-only", "read-write", "full" };

static const struct schema_key policy_keys[] = {
    { .name = "version", .most = 1 }, { .name = "filesystem_policy", .field = "filesystem" },
    { .name = "landlock" },           { .name = "process" },
    { .name = "network_policies" },   { 0 },
};

static const struct schema_key filesystem_keys[] = {
    { .name = "include_workdir" },
    { .name = "read_only", .check = value_check_read_only_path },
    { .name = "read_write", .check = value_check_read_write_path },
    { 0 },
};

static const struct schema_key landlock_keys[] = {
    { .name = "compatibility", .check = value_check_compatibility },
    { 0 },
};

static const struct schema_key process_keys[] = {
    { .name = "run_as_user", .check = value_check_identity },
    { .name = "run_as_group", .check = value_check_identity },
    { 0 },
};

static const struct schema_key rule_keys[] = {
    { .name = "name" },
    { .name = "endpoints" },
    { .name = "binaries" },
    { 0 },
};

static const struct schema_key endpoint_keys[] = {
    { .name = "host", .check = value_check_host },
    { .name = "port", .most = UINT16_MAX },
    { .name = "ports", .most = UINT16_MAX },
    { .name = "allowed_ips", .check = value_check_allowed_range },
    { .name = "path", .check = value_check_endpoint_path },
    { .name = "protocol", .check = value_check_protocol },
    { .name = "tls", WORDS(tls_words) },
    { .name = "enforcement", WORDS(enforcement_words) },
    { .name = "allow_encoded_slash" },
    { .name = "websocket_credential_rewrite", OFF },
    { .name = "request_body_credential_rewrite", OFF },
    { .name = "allow_uninspected_credentials", OFF },
    { .name = "advisor_proposed" },
    { .name = "provider_credentialed" },
    { .name = "credential_binding", OFF },
    { .name = "credential_signing", .check = value_check_signing },
    { .name = "signing_service", .check = value_check_signing_name },
    { .name = "signing_region", .check = value_check_signing_name },
    { .name = "persisted_queries", OFF, .check = value_check_persisted_queries },
    { .name = "graphql_persisted_queries", OFF },
    { .name = "graphql_max_body_bytes", OFF, .most = PROTOCOL_MAX_BODY_SIZE },
    { .name = "json_rpc", OFF, .field = "json_rpc_max_body_bytes", .most = PROTOCOL_MAX_BODY_SIZE },
    { .name = "mcp", OFF },
    { .name = "access", WORDS(access_words) },
    { .name = "rules" },
    { .name = "deny_rules" },
    { 0 },
};

static const struct schema_key binding_keys[] = {
    { .name = "provider", .required = true },
    { 0 },
};

static const struct schema_key allow_keys[] = {
    { .name = "allow", .required = true },
    { 0 },
};

/* Which of them a rule needs, and may have, depends on the protocol: see validate_requests.c. */
static const struct schema_key request_keys[] = {
    { .name = "method" },
    { .name = "path", .check = value_check_path_pattern },
    { .name = "query" },
    { .name = "operation_type", .check = value_check_operation_type },
    { .name = "operation_name", .check = value_check_pattern },
    { .name = "fields", .check = value_check_pattern },
    { .name = "tool", .field = "params" }, /* short for params.name */
    { .name = "params" },
    { .name = "command" },
    { 0 },
};

static const struct schema_key operation_keys[] = {
    { .name = "operation_type", .required = true, .check = value_check_operation_type },
    { .name = "operation_name" },
    { .name = "fields" },
    { 0 },
};

static const struct schema_key mcp_keys[] = {
    { .name = "versions", .check = value_check_revision },
    { .name = "strict_tool_names" },
    { .name = "allow_all_known_mcp_methods" },
    { 0 },
};

static const struct schema_key matcher_keys[] = {
    { .name = "glob", .check = value_check_pattern },
    { .name = "any", .check = value_check_pattern },
    { 0 },
};

static const struct schema_key binary_keys[] = {
    { .name = "path", .required = true, .check = value_check_binary },
    { 0 },
};

static const char *const unenforced_in_policy[] = { "network_middlewares", NULL };

static const struct schema schemas[] = {
    { &sandbox_policy__descriptor, policy_keys, unenforced_in_policy, NULL },
    { &filesystem_policy__descriptor, filesystem_keys, NULL, NULL },
    { &landlock_policy__descriptor, landlock_keys, NULL, NULL },
    { &process_policy__descriptor, process_keys, NULL, NULL },
    { &network_policy_rule__descriptor, rule_keys, NULL, NULL },
    { &network_endpoint__descriptor, endpoint_keys, NULL, NULL },
    { &network_credential_binding__descriptor, binding_keys, NULL, NULL },
    { &l7_rule__descriptor, allow_keys, NULL, NULL },
    { &l7_allow__descriptor, request_keys, NULL, NULL },
    { &l7_deny_rule__descriptor, request_keys, NULL, NULL },
    { &graphql_operation__descriptor, operation_keys, NULL, NULL },
    { &mcp_options__descriptor, mcp_keys, NULL, SCHEMA_BODY_LIMIT },
    { &l7_query_matcher__descriptor, matcher_keys, NULL, NULL },
    { &network_binary__descriptor, binary_keys, NULL, "harness" },
};

const struct schema *
schema_of(const ProtobufCMessageDescriptor *descriptor)
{
    size_t i = 0;

    while (schemas[i].descriptor != descriptor) {
        i++;
        assert(i < COUNT(schemas));
    }
    return &schemas[i];
}

const ProtobufCFieldDescriptor *
schema_field(const struct schema *schema, const struct schema_key *key)
{
    const char *name = key->field != NULL ? key->field : key->name;

    return protobuf_c_message_descriptor_get_field_by_name(schema->descriptor, name);
}

size_t
schema_value_size(const ProtobufCFieldDescriptor *field)
{
    bool pointer = field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;

    return pointer ? sizeof(void *) : sizeof(uint32_t);
}

size_t
schema_count(const void *message, const ProtobufCFieldDescriptor *field)
{
    const void *member = field_member(message, field);

    if (field_is_repeated(field))
        return *(const size_t *)field_quantifier(message, field);
    if (field_is_in_oneof(field))
        return *(const uint32_t *)field_quantifier(message, field) == field->id;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return !text_empty(*(const char *const *)member);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *(const void *const *)member != NULL;
    return *(const uint32_t *)member != 0;
}

void *
schema_value(const void *message, const ProtobufCFieldDescriptor *field, size_t index)
{
    void *member = field_member(message, field);

    return field_is_repeated(field) ? *(char **)member + index * schema_value_size(field) : member;
}
