#include "policy/access.h"

#include "base/text.h"
#include "proto/wire.h"

static const char *const preset_methods[] = {
    [NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_READ_ONLY] = "GET,HEAD,OPTIONS",
    [NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_READ_WRITE] = "GET,HEAD,OPTIONS,POST,PUT,PATCH",
    [NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_FULL] = "*",
};

void
access_expand(struct arena *arena, NetworkEndpoint *endpoint)
{
    if (endpoint->access == NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_UNSPECIFIED)
        return;

    struct strings methods = text_split(arena, preset_methods[endpoint->access], ',');
    endpoint->access = NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_UNSPECIFIED;
    endpoint->rules = arena_alloc(arena, methods.count, sizeof(L7Rule *));
    endpoint->n_rules = methods.count;

    for (size_t i = 0; i < methods.count; i++) {
        L7Rule *rule = wire_new(arena, &l7_rule__descriptor);

        rule->allow = wire_new(arena, &l7_allow__descriptor);
        rule->allow->method = methods.items[i];
        rule->allow->path = "**";
        endpoint->rules[i] = rule;
    }
}
