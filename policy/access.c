#include "policy/access.h"

#include "base/text.h"
#include "policy/protocol.h"
#include "proto/wire.h"

/* For read-only, read-write and full. */
static const char *const http_methods[] = { "GET,HEAD,OPTIONS", "GET,HEAD,OPTIONS,POST,PUT,PATCH",
                                            "*" };
static const char *const websocket_methods[] = { "GET", ("GET," PROTOCOL_MESSAGE_METHOD), "*" };
static const char *const operation_types[] = { "query", "query,mutation", "*" };

void
access_expand(struct arena *arena, NetworkEndpoint *endpoint)
{
    if (endpoint->access == NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_UNSPECIFIED)
        return;

    enum protocol protocol = protocol_of(endpoint);
    const char *const *presets = protocol == PROTOCOL_GRAPHQL     ? operation_types
                                 : protocol == PROTOCOL_WEBSOCKET ? websocket_methods
                                                                  : http_methods;
    struct strings methods = text_split(arena, presets[endpoint->access - 1], ',');

    endpoint->access = NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_UNSPECIFIED;
    endpoint->rules = arena_alloc(arena, methods.count, sizeof(L7Rule *));
    endpoint->n_rules = methods.count;

    for (size_t i = 0; i < methods.count; i++) {
        L7Rule *rule = wire_new(arena, &l7_rule__descriptor);

        rule->allow = wire_new(arena, &l7_allow__descriptor);
        if (protocol == PROTOCOL_GRAPHQL) {
            rule->allow->operation_type = methods.items[i];
        } else {
            rule->allow->method = methods.items[i];
            rule->allow->path = "**";
        }
        endpoint->rules[i] = rule;
    }
}
