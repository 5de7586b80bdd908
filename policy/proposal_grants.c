#include "base/text.h"
#include "policy/access.h"
#include "policy/proposal.h"
#include "policy/protocol.h"

static void
write_destination(struct buffer *line, const NetworkEndpoint *endpoint)
{
    const char *host = text_empty(endpoint->host) ? "any host" : endpoint->host;

    buffer_printf(line, strchr(host, ':') != NULL ? "[%s]" : "%s", host);
    for (size_t i = 0; i < endpoint->n_ports; i++)
        buffer_printf(line, "%c%u", i == 0 ? ':' : ',', endpoint->ports[i]);
    for (size_t i = 0; i < endpoint->n_allowed_ips; i++)
        buffer_printf(line, "%s%s", i == 0 ? " at " : ", ", endpoint->allowed_ips[i]);
}

static void
write_traffic(struct buffer *line, NetworkEndpoint endpoint, struct arena *arena)
{
    enum protocol protocol = protocol_of(&endpoint);

    if (protocol < PROTOCOL_REST ||
        endpoint.enforcement != NETWORK_ENFORCEMENT_MODE__NETWORK_ENFORCEMENT_MODE_ENFORCE) {
        buffer_printf(line, ": any traffic");
        return;
    }
    /* A later release may have presets that this one cannot spell out. */
    if (protocol != PROTOCOL_REST ||
        endpoint.access > NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_FULL) {
        buffer_printf(line, ": what its %s rules allow", endpoint.protocol);
        return;
    }

    access_expand(arena, &endpoint);
    for (size_t i = 0; i < endpoint.n_rules; i++) {
        const L7Allow *allow = endpoint.rules[i]->allow;

        if (allow != NULL)
            buffer_printf(line, "%c %s %s", i == 0 ? ':' : ',', allow->method, allow->path);
    }
}

struct strings
proposal_grants(struct arena *arena, const NetworkPolicyRule *rule)
{
    struct strings lines = { 0 };

    for (size_t i = 0; rule != NULL && i < rule->n_endpoints; i++) {
        cleanup_buffer struct buffer line = { 0 };

        for (size_t j = 0; j < rule->n_binaries; j++)
            buffer_printf(&line, "%s%s", rule->binaries[j]->path,
                          j + 1 < rule->n_binaries ? ", " : " -> ");
        write_destination(&line, rule->endpoints[i]);
        write_traffic(&line, *rule->endpoints[i], arena);
        strings_add(&lines, arena, text_escaped(arena, buffer_text(&line)));
    }
    return lines;
}
