#include "policy/shorthand.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"
#include "policy/schema.h"
#include "proto/wire.h"

#define OPERATION(name) POLICY_MERGE_OPERATION__OPERATION_##name

/* What is left of a text whose parts have colons between them. */
struct parts {
    struct arena *arena;
    const char *rest;
};

/* "" once none is left. */
static char *
next_part(struct parts *parts)
{
    const char *start = parts->rest;
    size_t length = start[0] == '[' ? strcspn(start, "]") : 0;

    length += strcspn(start + length, ":");
    parts->rest = start + length + (start[length] == ':');
    return arena_copy(parts->arena, start, length);
}

static int
read_destination(struct parts *parts, const char **host, uint32_t *port, struct error *error)
{
    uint64_t number;

    *host = next_part(parts);
    if (text_after(parts->rest, "//") != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "start with HOST:PORT, not with a URL");

    const char *digits = next_part(parts);
    if (text_empty(*host) || text_empty(digits))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "start with HOST:PORT, such as example.com:443");
    if (number_parse(digits, 1, UINT16_MAX, &number, error) < 0)
        return error_wrap(error, "the port");

    *port = (uint32_t)number;
    return 0;
}

/* Sets one of the endpoint's enums from the word that a file would have, unless that is empty. */
static int
read_word(NetworkEndpoint *endpoint, const char *name, const char *word, struct arena *arena,
          struct error *error)
{
    const struct schema *schema = schema_of(&network_endpoint__descriptor);
    const struct schema_key *key = schema->keys;

    if (text_empty(word))
        return 0;
    while (!text_equal(key->name, name))
        key++;

    for (size_t i = 0; i < key->n_words; i++) {
        if (text_equal(word, key->words[i])) {
            *(uint32_t *)schema_value(endpoint, schema_field(schema, key), 0) = (uint32_t)i + 1;
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID_ARGUMENT, "%s \"%.100s\" is not one of: %s", name, word,
                     text_join(arena, key->words, key->n_words, ", "));
}

static int
read_options(NetworkEndpoint *endpoint, const char *text, struct arena *arena, struct error *error)
{
    struct strings options = text_split(arena, text, ',');
    struct strings ranges = { 0 };

    for (size_t i = 0; i < options.count; i++) {
        const char *option = options.items[i];
        const char *range = text_after(option, "allowed-ip=");

        if (range != NULL)
            strings_add(&ranges, arena, range);
        else if (text_equal(option, "websocket-credential-rewrite"))
            endpoint->websocket_credential_rewrite = true;
        else if (text_equal(option, "request-body-credential-rewrite"))
            endpoint->request_body_credential_rewrite = true;
        else if (text_equal(option, "allow-uninspected-credentials"))
            endpoint->allow_uninspected_credentials = true;
        else
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "\"%.100s\" is not one of: allowed-ip=RANGE, "
                             "websocket-credential-rewrite, request-body-credential-rewrite, "
                             "allow-uninspected-credentials",
                             option);
    }

    endpoint->allowed_ips = ranges.items;
    endpoint->n_allowed_ips = ranges.count;
    return 0;
}

/* The name that OpenShell's CLI gives it, so that either can remove what the other has added. */
static const char *
name_rule(const NetworkEndpoint *endpoint, struct arena *arena)
{
    char *name = arena_printf(arena, "allow_%s_%u", endpoint->host, endpoint->port);
    size_t length = 0;

    for (const char *next = name; *next != '\0'; next++) {
        if (isalnum((uint8_t)*next))
            name[length++] = *next;
        else if (strchr("._-", *next) != NULL)
            name[length++] = '_';
    }
    name[length] = '\0';
    return name;
}

static PolicyMergeOperation *
new_operation(struct arena *arena, PolicyMergeOperation__OperationCase kind)
{
    PolicyMergeOperation *operation = wire_new(arena, &policy_merge_operation__descriptor);

    operation->operation_case = kind;
    return operation;
}

static void *
list_of(struct arena *arena, void *item)
{
    return arena_copy(arena, &item, sizeof(item));
}

PolicyMergeOperation *
shorthand_add_endpoint(struct arena *arena, const char *text, struct error *error)
{
    NetworkEndpoint *endpoint = wire_new(arena, &network_endpoint__descriptor);
    struct parts parts = { arena, text };

    if (read_destination(&parts, &endpoint->host, &endpoint->port, error) < 0 ||
        read_word(endpoint, "access", next_part(&parts), arena, error) < 0)
        return NULL;

    endpoint->protocol = next_part(&parts);
    if (read_word(endpoint, "enforcement", next_part(&parts), arena, error) < 0 ||
        read_options(endpoint, parts.rest, arena, error) < 0)
        return NULL;

    PolicyMergeOperation *operation = new_operation(arena, OPERATION(ADD_RULE));
    AddNetworkRule *add = operation->add_rule = wire_new(arena, &add_network_rule__descriptor);

    add->rule_name = name_rule(endpoint, arena);
    add->rule = wire_new(arena, &network_policy_rule__descriptor);
    add->rule->endpoints = list_of(arena, endpoint);
    add->rule->n_endpoints = 1;
    return operation;
}

PolicyMergeOperation *
shorthand_remove_endpoint(struct arena *arena, const char *text, struct error *error)
{
    RemoveNetworkEndpoint *removal = wire_new(arena, &remove_network_endpoint__descriptor);
    struct parts parts = { arena, text };

    if (read_destination(&parts, &removal->host, &removal->port, error) < 0)
        return NULL;
    if (!text_empty(parts.rest)) {
        error_set(error, ERROR_INVALID_ARGUMENT, "give HOST:PORT and nothing more");
        return NULL;
    }

    PolicyMergeOperation *operation = new_operation(arena, OPERATION(REMOVE_ENDPOINT));
    operation->remove_endpoint = removal;
    return operation;
}

PolicyMergeOperation *
shorthand_remove_rule(struct arena *arena, const char *text, UNUSED struct error *error)
{
    PolicyMergeOperation *operation = new_operation(arena, OPERATION(REMOVE_RULE));

    operation->remove_rule = wire_new(arena, &remove_network_rule__descriptor);
    operation->remove_rule->rule_name = arena_strdup(arena, text);
    return operation;
}

static L7RuleTarget *
read_request(struct arena *arena, const char *text, const char **method, const char **path,
             struct error *error)
{
    L7RuleTarget *target = wire_new(arena, &l7_rule_target__descriptor);
    struct parts parts = { arena, text };

    target->ports = arena_new(arena, uint32_t);
    target->n_ports = 1;
    if (read_destination(&parts, &target->host, target->ports, error) < 0)
        return NULL;

    *method = next_part(&parts);
    *path = arena_strdup(arena, parts.rest);
    if (text_empty(*method) || text_empty(*path)) {
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "give HOST:PORT:METHOD:PATH, such as example.com:443:GET:/v1/**");
        return NULL;
    }
    return target;
}

PolicyMergeOperation *
shorthand_add_allow(struct arena *arena, const char *text, struct error *error)
{
    PolicyMergeOperation *operation = new_operation(arena, OPERATION(ADD_ALLOW_RULES));
    AddAllowRules *add = wire_new(arena, &add_allow_rules__descriptor);
    L7Rule *rule = wire_new(arena, &l7_rule__descriptor);

    rule->allow = wire_new(arena, &l7_allow__descriptor);
    add->target = read_request(arena, text, &rule->allow->method, &rule->allow->path, error);
    add->rules = list_of(arena, rule);
    add->n_rules = 1;
    operation->add_allow_rules = add;
    return add->target == NULL ? NULL : operation;
}

PolicyMergeOperation *
shorthand_add_deny(struct arena *arena, const char *text, struct error *error)
{
    PolicyMergeOperation *operation = new_operation(arena, OPERATION(ADD_DENY_RULES));
    AddDenyRules *add = wire_new(arena, &add_deny_rules__descriptor);
    L7DenyRule *rule = wire_new(arena, &l7_deny_rule__descriptor);

    add->target = read_request(arena, text, &rule->method, &rule->path, error);
    add->deny_rules = list_of(arena, rule);
    add->n_deny_rules = 1;
    operation->add_deny_rules = add;
    return add->target == NULL ? NULL : operation;
}
