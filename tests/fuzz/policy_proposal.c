/* Libraries: policy */
#include <assert.h>

#include "base/text.h"
#include "policy/proposal.h"

/* Whatever is proposed has no wildcard in its host or request, and no unflagged allowed_ips. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings parts = text_split(&arena, arena_copy(&arena, data, size), '\n');

    if (parts.count < 5)
        return 0;

    const struct denial denial = {
        .gap = POLICY_GAP_CONNECTION + parts.count % 3,
        .binary = parts.items[0],
        .host = parts.items[1],
        .port = 443,
        .method = parts.items[2],
        .path = parts.items[3],
        .address = parts.items[4],
    };
    const NetworkPolicyRule *rule = proposal_rule(&arena, &denial, "1");
    if (rule == NULL)
        return 0;

    const NetworkEndpoint *endpoint = rule->endpoints[0];
    const struct proposal_scene scene = { .policy = policy_default(&arena) };
    const char *concerns = proposal_concerns(&arena, rule, &scene);

    assert(text_equal(endpoint->host, denial.host) && strchr(endpoint->host, '*') == NULL);
    assert(endpoint->n_rules == 0 || strpbrk(endpoint->rules[0]->allow->path, "*?[") == NULL);
    assert(endpoint->n_allowed_ips == 0 || !text_empty(concerns));
    assert(proposal_grants(&arena, rule).count == 1);
    return 0;
}
