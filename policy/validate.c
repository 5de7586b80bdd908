#include "policy/validate.h"

#include "base/text.h"
#include "policy/address.h"
#include "policy/canonical.h"
#include "policy/policy.h"
#include "policy/protocol.h"
#include "policy/schema.h"
#include "policy/values.h"

static int
validate_text(const struct schema_key *key, const char *text, const struct place *place)
{
    struct error cause;

    if (value_check_text(text, &cause) < 0 || (key->check != NULL && key->check(text, &cause) < 0))
        return place_refuse(place, "%s", cause.message);
    return 0;
}

static int
validate_entry(const struct schema_key *key, const struct schema_entry *entry,
               const struct place *map)
{
    if (text_empty(entry->key) || entry->value == NULL)
        return place_refuse(map, "has an entry without a name or a value");
    if (validate_text(key, entry->key, map) < 0)
        return -1;
    return validate_fields(entry->value, PLACE_KEY(map, entry->key));
}

static int
validate_value(const struct schema_key *key, const ProtobufCFieldDescriptor *field,
               const void *value, const struct place *place)
{
    if (field_is_map(field))
        return validate_entry(key, *(const void *const *)value, place->parent);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return validate_fields(*(const void *const *)value, place);
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return validate_text(key, *(const char *const *)value, place);
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return 0;

    uint32_t number = *(const uint32_t *)value;
    size_t most = key->words != NULL ? key->n_words : key->most;
    if (number < 1 || number > most)
        return place_refuse(place, "%u is not a number from 1 to %zu", number, most);
    return 0;
}

static int
validate_field(const void *message, const struct schema_key *key,
               const ProtobufCFieldDescriptor *field, const struct place *place)
{
    size_t count = schema_count(message, field);

    if (count == 0 && key->required)
        return place_refuse(place, "is required");
    if (count > VALIDATE_MAX_ITEMS)
        return place_refuse(place, "has %zu items; the limit is %d", count, VALIDATE_MAX_ITEMS);

    for (size_t i = 0; i < count; i++) {
        const struct place *item = field_is_repeated(field) ? PLACE_ITEM(place, i) : place;

        if (validate_value(key, field, schema_value(message, field, i), item) < 0)
            return -1;
    }
    return 0;
}

static int
validate_matcher(const L7QueryMatcher *matcher, const struct place *place)
{
    if (text_empty(matcher->glob) == (matcher->n_any == 0))
        return place_refuse(place, "needs either one pattern, or a list of them under \"any\"");
    return 0;
}

/* The key of each of the message's fields, or NULL for one that has none. */
static void
find_keys(const struct schema *schema, const struct schema_key *keys[SCHEMA_MAX_KEYS])
{
    for (const struct schema_key *key = schema->keys; key->name != NULL; key++)
        keys[schema_field(schema, key) - schema->descriptor->fields] = key;
}

int
validate_fields(const void *message, const struct place *place)
{
    const ProtobufCMessage *base = message;
    const ProtobufCMessageDescriptor *descriptor = base->descriptor;
    const struct schema_key *keys[SCHEMA_MAX_KEYS] = { 0 };

    if (base->n_unknown_fields > 0)
        return place_refuse(place, "has field number %u, which Nacre does not know or enforce",
                            base->unknown_fields[0].tag);

    find_keys(schema_of(descriptor), keys);
    for (size_t i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        const struct schema_key *key = keys[i];

        if (key == NULL && schema_count(message, field) > 0)
            return place_refuse(PLACE_KEY(place, field->name), SCHEMA_NOT_ENFORCED);
        if (key != NULL && validate_field(message, key, field, PLACE_KEY(place, key->name)) < 0)
            return -1;
    }
    return descriptor == &l7_query_matcher__descriptor ? validate_matcher(message, place) : 0;
}

static bool
port_is_shadowed(const NetworkEndpoint *endpoint)
{
    for (size_t i = 0; i < endpoint->n_ports; i++) {
        if (endpoint->ports[i] == endpoint->port)
            return false;
    }
    return endpoint->port != 0 && endpoint->n_ports > 0;
}

static bool
is_this_machine(const char *host)
{
    struct address address;

    if (address_parse(host, &address))
        return address_classify(&address) == ADDRESS_FORBIDDEN;
    return strcasecmp(host, "localhost") == 0;
}

static int
validate_signing(const NetworkEndpoint *endpoint, const struct place *place)
{
    const struct place *signing = PLACE_KEY(place, "credential_signing");

    if (endpoint->credential_binding != NULL && text_empty(endpoint->host))
        return place_refuse(PLACE_KEY(place, "credential_binding"), "needs a host");
    if (text_empty(endpoint->credential_signing)) {
        if (!text_empty(endpoint->signing_service) || !text_empty(endpoint->signing_region))
            return place_refuse(signing, "is needed for signing_service and signing_region");
        return 0;
    }

    if (protocol_of(endpoint) < PROTOCOL_REST ||
        endpoint->tls == NETWORK_TLS_MODE__NETWORK_TLS_MODE_SKIP)
        return place_refuse(signing,
                            "needs requests to be read: set \"protocol: rest\", and no tls");
    if (text_empty(endpoint->signing_service))
        return place_refuse(signing, "needs signing_service, such as s3 or bedrock");
    if (endpoint->request_body_credential_rewrite)
        return place_refuse(signing, "cannot go with request_body_credential_rewrite");
    return 0;
}

static int
validate_endpoint(const NetworkEndpoint *endpoint, const struct place *place)
{
    if (text_empty(endpoint->host) && endpoint->n_allowed_ips == 0)
        return place_refuse(place, "needs a host, or allowed_ips");
    if (endpoint->port == 0 && endpoint->n_ports == 0)
        return place_refuse(place, "needs a port, or ports");

    if (text_empty(endpoint->host))
        place_warn(place, "has no host, so any name may be looked up, and a name can carry data");
    if (strchr(endpoint->host, '*') != NULL)
        place_warn(PLACE_KEY(place, "host"), "allows every host that matches, whoever runs it");
    if (is_this_machine(endpoint->host))
        place_warn(PLACE_KEY(place, "host"), "is an address that no policy opens");
    if (port_is_shadowed(endpoint))
        place_warn(PLACE_KEY(place, "port"), "is not allowed, because ports takes its place");
    if (endpoint->tls > NETWORK_TLS_MODE__NETWORK_TLS_MODE_SKIP)
        place_warn(PLACE_KEY(place, "tls"), "has no effect, since TLS is detected: remove it");
    if (endpoint->allow_uninspected_credentials)
        place_warn(PLACE_KEY(place, "allow_uninspected_credentials"),
                   "has no effect: traffic that is not read never gets a secret");

    return validate_signing(endpoint, place) < 0 ? -1 : validate_requests(endpoint, place);
}

static int
validate_rule(const NetworkPolicyRule *rule, const struct place *place)
{
    const struct place *endpoints = PLACE_KEY(place, "endpoints");
    const struct place *binaries = PLACE_KEY(place, "binaries");

    for (size_t i = 0; i < rule->n_endpoints; i++) {
        if (validate_endpoint(rule->endpoints[i], PLACE_ITEM(endpoints, i)) < 0)
            return -1;
    }

    if (rule->n_endpoints == 0)
        place_warn(place, "has no endpoints, so it allows nothing");
    if (rule->n_binaries == 0)
        place_warn(place, "has no binaries, so it allows nothing; the path /** stands for all");

    for (size_t i = 0; i < rule->n_binaries; i++) {
        const char *path = rule->binaries[i]->path;

        if (path[strspn(path, "/*")] == '\0' && strstr(path, "**") != NULL)
            place_warn(PLACE_ITEM(binaries, i), "lets every program use this rule");
    }
    return 0;
}

static bool
any_covers(const char *const *paths, size_t count, const char *folder)
{
    for (size_t i = 0; i < count; i++) {
        const char *rest = text_after(paths[i], folder);

        if (text_equal(paths[i], "/") || (rest != NULL && rest[strspn(rest, "/")] == '\0'))
            return true;
    }
    return false;
}

/* Policies that were written for OpenShell may count on the folders that it adds to them. */
static void
warn_of_missing_folders(const FilesystemPolicy *files, const struct place *place)
{
    static const char *const folders[] = { "/usr", "/lib", "/etc", "/proc", "/tmp" };
    cleanup_buffer struct buffer missing = { 0 };

    for (size_t i = 0; i < COUNT(folders); i++) {
        if (!any_covers(files->read_only, files->n_read_only, folders[i]) &&
            !any_covers(files->read_write, files->n_read_write, folders[i]))
            buffer_printf(&missing, "%s%s", missing.size > 0 ? ", " : "", folders[i]);
    }
    if (missing.size > 0)
        place_warn(place, "leaves out %s, which most programs need; no path is added for you",
                   buffer_text(&missing));
}

static int
validate_filesystem(const FilesystemPolicy *files, const struct place *place)
{
    size_t count = files->n_read_only + files->n_read_write;

    if (count > VALIDATE_MAX_PATHS)
        return place_refuse(place, "has %zu paths; the limit is %d", count, VALIDATE_MAX_PATHS);

    warn_of_missing_folders(files, place);
    return 0;
}

SandboxPolicy *
validate_policy(const SandboxPolicy *policy, const struct review *review)
{
    cleanup_arena struct arena scratch = { 0 };
    const struct place *root = PLACE_ROOT(review);
    const struct place *rules = PLACE_KEY(root, "network_policies");

    if (validate_fields(policy, root) < 0)
        return NULL;

    if (policy->filesystem != NULL &&
        validate_filesystem(policy->filesystem, PLACE_KEY(root, "filesystem_policy")) < 0)
        return NULL;

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        const SandboxPolicy__NetworkPoliciesEntry *entry = policy->network_policies[i];

        if (validate_rule(entry->value, PLACE_KEY(rules, entry->key)) < 0)
            return NULL;
    }

    /* Whatever we accept, we must be able to write and read again. */
    if (strlen(policy_format(&scratch, policy)) > POLICY_MAX_FILE_SIZE) {
        place_refuse(root, "is longer than %zu bytes when written out", POLICY_MAX_FILE_SIZE);
        return NULL;
    }
    return canonical_policy(review->arena, policy);
}
