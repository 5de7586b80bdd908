#include "policy/merge_rule.h"

#include "base/table.h"
#include "base/text.h"
#include "policy/access.h"
#include "policy/canonical.h"
#include "proto/wire.h"

/* Text that is the same for equal items of a list. */
typedef const char *identity_function(struct arena *, const void *item);

static const char *
text_identity(UNUSED struct arena *arena, const void *text)
{
    return text;
}

static const char *
message_identity(struct arena *arena, const void *message)
{
    struct slice bytes = wire_pack(message, arena);
    char *digits = arena_alloc(arena, 2 * bytes.size + 1, 1);

    text_hex(digits, bytes.data, bytes.size);
    return digits;
}

/* A new array of pointers: the first list, and then what only the second has. */
static void *
unite(struct arena *arena, const void *first, size_t *count, const void *second, size_t n_second,
      identity_function *identify)
{
    cleanup_arena struct arena scratch = { 0 };
    void **united = arena_alloc(arena, *count + n_second, sizeof(void *));
    struct table seen = { 0 };

    for (size_t i = 0; i < *count; i++) {
        united[i] = ((void *const *)first)[i];
        table_put(&seen, identify(&scratch, united[i]), united[i]);
    }

    for (size_t i = 0; i < n_second; i++) {
        void *item = ((void *const *)second)[i];

        if (table_put(&seen, identify(&scratch, item), item) == NULL)
            united[(*count)++] = item;
    }
    table_free(&seen, NULL);
    return united;
}

static bool
includes(const void *list, size_t count, const void *part, size_t n_part,
         identity_function *identify)
{
    cleanup_arena struct arena scratch = { 0 };
    size_t n_united = count;

    unite(&scratch, list, &n_united, part, n_part, identify);
    return n_united == count;
}

/* Both take the name of a repeated field. */
#define UNITE(arena, into, from, field, identify)                                   \
    ((into)->field = unite(arena, (into)->field, &(into)->n_##field, (from)->field, \
                           (from)->n_##field, identify))
#define INCLUDES(whole, part, field, identify) \
    includes((whole)->field, (whole)->n_##field, (part)->field, (part)->n_##field, identify)

bool
merge_has_binaries(const NetworkPolicyRule *rule, const NetworkPolicyRule *other)
{
    return INCLUDES(rule, other, binaries, message_identity);
}

static bool
same_destination(const NetworkEndpoint *a, const NetworkEndpoint *b)
{
    return text_equal(a->host, b->host) && text_equal(a->path, b->path);
}

/* The index of the rule's first endpoint that overlaps this one, or else the number of them. */
static size_t
find_overlap(const NetworkPolicyRule *rule, const NetworkEndpoint *endpoint)
{
    for (size_t i = 0; i < rule->n_endpoints; i++) {
        if (!same_destination(rule->endpoints[i], endpoint))
            continue;

        for (size_t j = 0; j < endpoint->n_ports; j++) {
            if (canonical_has_port(rule->endpoints[i], endpoint->ports[j]))
                return i;
        }
    }
    return rule->n_endpoints;
}

bool
merge_rules_overlap(const NetworkPolicyRule *a, const NetworkPolicyRule *b)
{
    for (size_t i = 0; i < b->n_endpoints; i++) {
        if (find_overlap(a, b->endpoints[i]) < a->n_endpoints)
            return true;
    }
    return false;
}

void
merge_request_rules(NetworkEndpoint *endpoint, const NetworkEndpoint *incoming,
                    const struct place *place)
{
    struct arena *arena = place->review->arena;

    if (incoming->n_rules > 0 && endpoint->access != 0) {
        place_warn(place, "the access preset of %s is now spelled out as rules", endpoint->host);
        access_expand(arena, endpoint);
    }
    UNITE(arena, endpoint, incoming, rules, message_identity);
    UNITE(arena, endpoint, incoming, deny_rules, message_identity);
}

/* A setting that an endpoint has already is never changed. */
static unsigned
merge_setting(const char *name, const char *host, unsigned existing, unsigned incoming,
              const struct place *place)
{
    if (existing != 0 && incoming != 0 && existing != incoming)
        place_warn(place, "%s keeps its %s; set the whole policy to change that", host, name);
    return existing != 0 ? existing : incoming;
}

/* The keys about what is inside requests, alone in an endpoint. */
static const char *
content_identity(struct arena *arena, const NetworkEndpoint *endpoint)
{
    NetworkEndpoint keys = NETWORK_ENDPOINT__INIT;

    keys.persisted_queries = endpoint->persisted_queries;
    keys.graphql_persisted_queries = endpoint->graphql_persisted_queries;
    keys.n_graphql_persisted_queries = endpoint->n_graphql_persisted_queries;
    keys.graphql_max_body_bytes = endpoint->graphql_max_body_bytes;
    keys.json_rpc_max_body_bytes = endpoint->json_rpc_max_body_bytes;
    keys.mcp = endpoint->mcp;
    keys.credential_binding = endpoint->credential_binding;
    keys.credential_signing = endpoint->credential_signing;
    keys.signing_service = endpoint->signing_service;
    keys.signing_region = endpoint->signing_region;
    return message_identity(arena, &keys);
}

static void
merge_content_keys(NetworkEndpoint *merged, const NetworkEndpoint *incoming,
                   const struct place *place)
{
    struct arena *arena = place->review->arena;
    const char *wanted = content_identity(arena, incoming);

    if (text_empty(content_identity(arena, merged))) {
        merged->persisted_queries = incoming->persisted_queries;
        merged->graphql_persisted_queries = incoming->graphql_persisted_queries;
        merged->n_graphql_persisted_queries = incoming->n_graphql_persisted_queries;
        merged->graphql_max_body_bytes = incoming->graphql_max_body_bytes;
        merged->json_rpc_max_body_bytes = incoming->json_rpc_max_body_bytes;
        merged->mcp = incoming->mcp;
        merged->credential_binding = incoming->credential_binding;
        merged->credential_signing = incoming->credential_signing;
        merged->signing_service = incoming->signing_service;
        merged->signing_region = incoming->signing_region;
    } else if (!text_empty(wanted) && !text_equal(wanted, content_identity(arena, merged))) {
        place_warn(place, "%s keeps its protocol's options; set the whole policy to change that",
                   merged->host);
    }

    merged->websocket_credential_rewrite |= incoming->websocket_credential_rewrite;
    merged->request_body_credential_rewrite |= incoming->request_body_credential_rewrite;
    merged->allow_uninspected_credentials |= incoming->allow_uninspected_credentials;
}

static bool
asks_for_content_keys(const NetworkEndpoint *declared, const NetworkEndpoint *merged)
{
    cleanup_arena struct arena scratch = { 0 };

    return text_equal(content_identity(&scratch, declared), content_identity(&scratch, merged)) &&
           (declared->websocket_credential_rewrite || !merged->websocket_credential_rewrite) &&
           (declared->request_body_credential_rewrite || !merged->request_body_credential_rewrite);
}

static NetworkEndpoint *
merge_endpoints(const NetworkEndpoint *existing, const NetworkEndpoint *incoming,
                const struct place *place)
{
    struct arena *arena = place->review->arena;
    NetworkEndpoint *merged = arena_copy(arena, existing, sizeof(*existing));
    const char *host = existing->host;

    uint32_t *ports = arena_alloc(arena, existing->n_ports + incoming->n_ports, sizeof(*ports));
    memcpy(ports, existing->ports, existing->n_ports * sizeof(*ports));
    memcpy(ports + existing->n_ports, incoming->ports, incoming->n_ports * sizeof(*ports));
    canonical_set_ports(merged, ports, existing->n_ports + incoming->n_ports);

    if (text_empty(merged->protocol))
        merged->protocol = incoming->protocol;
    else if (!text_empty(incoming->protocol) && !text_equal(merged->protocol, incoming->protocol))
        place_warn(place, "%s keeps its protocol; set the whole policy to change that", host);

    merged->tls = merge_setting("tls", host, merged->tls, incoming->tls, place);
    merged->enforcement =
        merge_setting("enforcement", host, merged->enforcement, incoming->enforcement, place);

    merge_request_rules(merged, incoming, place);
    if (merged->n_rules == 0)
        merged->access = merge_setting("access", host, merged->access, incoming->access, place);
    else if (incoming->access != 0)
        place_warn(place, "%s has rules, so the access preset is not applied", host);

    UNITE(arena, merged, incoming, allowed_ips, text_identity);
    merged->allow_encoded_slash |= incoming->allow_encoded_slash;
    merge_content_keys(merged, incoming, place);
    return merged;
}

/* Whether `declared` asks for all that `merged` grants. A setting left out means the one there. */
static bool
asks_for_all(const NetworkEndpoint *declared, const NetworkEndpoint *merged)
{
    return (text_empty(declared->protocol) || text_equal(declared->protocol, merged->protocol)) &&
           (declared->enforcement == 0 || declared->enforcement == merged->enforcement) &&
           (declared->access == 0 || declared->access == merged->access) &&
           (declared->allow_encoded_slash || !merged->allow_encoded_slash) &&
           asks_for_content_keys(declared, merged) &&
           INCLUDES(declared, merged, rules, message_identity) &&
           INCLUDES(declared, merged, deny_rules, message_identity) &&
           INCLUDES(declared, merged, allowed_ips, text_identity);
}

/* A port of the endpoint that the rule does not name, or with `fully` not ask for in full; or 0. */
static uint32_t
undeclared_port(const NetworkPolicyRule *rule, const NetworkEndpoint *endpoint, bool fully)
{
    cleanup_free bool *declared = xcalloc(endpoint->n_ports, sizeof(*declared));

    for (size_t i = 0; i < rule->n_endpoints; i++) {
        const NetworkEndpoint *other = rule->endpoints[i];

        if (!same_destination(other, endpoint) || (fully && !asks_for_all(other, endpoint)))
            continue;
        for (size_t j = 0; j < endpoint->n_ports; j++)
            declared[j] = declared[j] || canonical_has_port(other, endpoint->ports[j]);
    }

    for (size_t j = 0; j < endpoint->n_ports; j++) {
        if (!declared[j])
            return endpoint->ports[j];
    }
    return 0;
}

static bool
same_but_for_ports(const NetworkEndpoint *before, const NetworkEndpoint *after)
{
    cleanup_arena struct arena scratch = { 0 };
    NetworkEndpoint moved = *after;

    moved.port = before->port;
    moved.ports = before->ports;
    moved.n_ports = before->n_ports;
    return text_equal(message_identity(&scratch, before), message_identity(&scratch, &moved));
}

static int
check_declared(const NetworkPolicyRule *existing, const NetworkPolicyRule *incoming,
               const NetworkPolicyRule *merged, const struct place *place)
{
    bool adds_binaries = !merge_has_binaries(existing, incoming);
    bool names_binaries = merge_has_binaries(incoming, existing);

    for (size_t i = 0; i < merged->n_endpoints; i++) {
        const NetworkEndpoint *after = merged->endpoints[i];
        const NetworkEndpoint *before = i < existing->n_endpoints ? existing->endpoints[i] : NULL;
        bool altered = before == NULL || !same_but_for_ports(before, after);

        uint32_t port = adds_binaries ? undeclared_port(incoming, after, true) : 0;
        if (port != 0)
            return place_refuse(
                place,
                "a new binary would gain all that the rule allows at %s:%u; declare "
                "that endpoint in full, or use another rule name",
                after->host, port);

        port = altered ? undeclared_port(incoming, after, false) : 0;
        if (port != 0)
            return place_refuse(place, "the change would reach %s:%u too; name that port as well",
                                after->host, port);

        if (!names_binaries && (altered || after->n_ports != before->n_ports))
            return place_refuse(place,
                                "the change to %s would reach the rule's other binaries; name them "
                                "all, or use another rule name",
                                after->host);
    }
    return 0;
}

NetworkPolicyRule *
merge_rules(const NetworkPolicyRule *existing, const NetworkPolicyRule *incoming,
            const struct place *place)
{
    struct arena *arena = place->review->arena;
    NetworkPolicyRule *merged = arena_copy(arena, existing, sizeof(*existing));

    merged->endpoints =
        arena_alloc(arena, existing->n_endpoints + incoming->n_endpoints, sizeof(void *));
    for (size_t i = 0; i < existing->n_endpoints; i++)
        merged->endpoints[i] = existing->endpoints[i];

    for (size_t i = 0; i < incoming->n_endpoints; i++) {
        NetworkEndpoint *endpoint = incoming->endpoints[i];
        size_t index = find_overlap(merged, endpoint);

        if (index == merged->n_endpoints)
            merged->endpoints[merged->n_endpoints++] = endpoint;
        else
            merged->endpoints[index] = merge_endpoints(merged->endpoints[index], endpoint, place);
    }

    UNITE(arena, merged, incoming, binaries, message_identity);
    return check_declared(existing, incoming, merged, place) < 0 ? NULL : merged;
}
