#include "policy/shorthand.h"

#include "tests/unit/policy/fixture.h"

static const char *
complaint(shorthand_parser *parse, const char *text)
{
    static struct error error;

    return parse(&fixture_arena, text, &error) == NULL ? error.message : "";
}

TEST(an_endpoint_may_have_colons_in_its_host_and_its_options)
{
    struct error error;
    const char *text = "[fd00::1]:8443:read-write:rest:enforce:allowed-ip=fd00::/64,allowed-ip=::2";
    const AddNetworkRule *add = shorthand_add_endpoint(&fixture_arena, text, &error)->add_rule;
    const NetworkEndpoint *endpoint = add->rule->endpoints[0];

    ASSERT_TEXT(add->rule_name, "allow_fd001_8443");
    ASSERT_TEXT(endpoint->host, "[fd00::1]");
    ASSERT_TEXT(endpoint->protocol, "rest");
    CU_ASSERT(endpoint->port == 8443 && endpoint->n_allowed_ips == 2);
    CU_ASSERT(endpoint->access == NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_READ_WRITE);
    CU_ASSERT(endpoint->enforcement == NETWORK_ENFORCEMENT_MODE__NETWORK_ENFORCEMENT_MODE_ENFORCE);
    ASSERT_TEXT(endpoint->allowed_ips[0], "fd00::/64");
}

TEST(a_path_may_have_colons)
{
    struct error error;
    const PolicyMergeOperation *operation =
        shorthand_add_deny(&fixture_arena, "a.test:443:POST:/models/*:predict", &error);

    ASSERT_TEXT(operation->add_deny_rules->deny_rules[0]->path, "/models/*:predict");
}

TEST(a_malformed_shorthand_is_told_what_it_lacks)
{
    static const struct {
        shorthand_parser *parse;
        const char *text;
        const char *words;
    } cases[] = {
        { shorthand_add_endpoint, "", "HOST:PORT" },
        { shorthand_add_endpoint, "a.test", "HOST:PORT" },
        { shorthand_add_endpoint, "[::1", "HOST:PORT" },
        { shorthand_add_endpoint, "https://a.test", "not with a URL" },
        { shorthand_add_endpoint, "a.test:65536", "the port" },
        { shorthand_add_endpoint, "a.test:1:readonly", "read-only, read-write, full" },
        { shorthand_add_endpoint, "a.test:1:full:rest:enforced", "enforce, audit" },
        { shorthand_add_endpoint, "a.test:1::::rewrite", "allowed-ip" },
        { shorthand_remove_endpoint, "a.test:1:full", "nothing more" },
        { shorthand_add_allow, "a.test:1:GET", "METHOD:PATH" },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_CONTAINS(complaint(cases[i].parse, cases[i].text), cases[i].words);
}
